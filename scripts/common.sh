# shellcheck shell=bash disable=SC2034
# What the scripts share: where things are, installing packages, configuring and building. To be sourced.

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
BUILD=${CONVOY_BUILD_DIR:-$ROOT/build}
GPU_TOOLS=$BUILD/gpu-tools
ONNXRUNTIME=$BUILD/onnxruntime-cpp
WHEELS=$BUILD/dist
PYTHON_TOOLS=${CONVOY_PYTHON_TOOLS:-$BUILD/python-tools}
JOBS=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}

# Debian's and Ubuntu's packages. In command=package, any copy of the command on the PATH will do.
BUILD_PACKAGES=(cc=gcc libc6-dev make=make cmake=cmake pkg-config=pkg-config
    libsqlite3-dev libxxhash-dev libcjson-dev zlib1g-dev libprotobuf-c-dev protoc-c=protobuf-c-compiler libopenblas0-pthread)
TEST_PACKAGES=(libcmocka-dev libsimde-dev)
CLUSTER_PACKAGES=(libopenmpi-dev mpirun=openmpi-bin environment-modules)
LINT_PACKAGES=(git=git clang-format=clang-format clang-tidy=clang-tidy shellcheck=shellcheck mandoc=mandoc)

step() { printf '\n== %s\n' "$*" >&2; }

note() { printf '%s: %s\n' "$0" "$*" >&2; }

fail() {
    note "$@"
    exit 1
}

has() { command -v "$1" >/dev/null; }

is_installed() {
    case $1 in
    *=*) has "${1%=*}" ;;
    *) [[ $(dpkg-query --show --showformat='${db:Status-Status}\n' "$1" 2>/dev/null) =~ (^|$'\n')installed ]] ;;
    esac
}

# Installs those of the packages that are missing, and touches nothing if none is. On a system without apt
# it is left to CMake to say what is missing.
install_packages() {
    has apt-get || return 0
    local package missing=()
    for package in "$@"; do
        is_installed "$package" || missing+=("${package#*=}")
    done
    ((${#missing[@]} > 0)) || return 0

    local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=120)
    if ((EUID != 0)); then
        has sudo || fail "there is no sudo; as root, run: apt-get install ${missing[*]}"
        apt=(sudo "${apt[@]}")
    fi
    step "Installing ${missing[*]}"
    "${apt[@]}" update || note "some package lists could not be updated; trying with those at hand"
    "${apt[@]}" install --yes --no-install-recommends "${missing[@]}" </dev/null
}

# configure FOLDER [CMAKE OPTION...]
configure() { cmake -S "$ROOT" -B "$@"; }

# build FOLDER [TARGET...]
build() { cmake --build "$1" --parallel "$JOBS" ${2:+--target "${@:2}"}; }

# run_tests FOLDER [CTEST OPTION...]
run_tests() { (cd "$1" && ctest --parallel "$JOBS" --output-on-failure --no-tests=error "${@:2}"); }

# build_sanitized FOLDER
# Under AddressSanitizer and UBSan, with assertions on.
build_sanitized() {
    configure "$1" -DCMAKE_C_COMPILER=gcc -DCMAKE_BUILD_TYPE=Debug "-DCMAKE_C_FLAGS_DEBUG=-O1 -g1" \
        -DCONVOY_SANITIZE=address,undefined
    build "$1"
}

# build_with_clang FOLDER SANITIZERS TARGET...
# To be quick, it does not unroll the microkernels, and leaves out their emulated copy.
build_with_clang() {
    install_packages "${BUILD_PACKAGES[@]}" "${TEST_PACKAGES[@]}" clang=clang libomp-dev libclang-rt-dev llvm-symbolizer=llvm
    configure "$1" -DCMAKE_C_COMPILER=clang -DCMAKE_BUILD_TYPE=Debug "-DCMAKE_C_FLAGS_DEBUG=-O1 -g1" \
        "-DCONVOY_SANITIZE=$2" -DCONVOY_UNROLL_KERNELS=OFF -DSIMDE_INCLUDE_DIR=OFF -DCONVOY_MPI=OFF
    build "$1" "${@:3}"
}

# fetch_conda PREFIX [OPTION...] PACKAGE...
# Makes a new environment from conda-forge. Returns 1 if there is no client to do that.
fetch_conda() {
    local client
    for client in micromamba mamba conda; do
        has "$client" || continue
        step "Fetching ${*:2} with $client"
        "$client" create --yes --quiet --prefix "$1" --override-channels --channel conda-forge "${@:2}"
        return
    done
    return 1
}

# provide_gpu_tools NAME FILE PACKAGE... fills $GPU_TOOLS/NAME, unless it has the file.
provide_gpu_tools() {
    [[ -e $GPU_TOOLS/$1/$2 ]] || fetch_conda "$GPU_TOOLS/$1" "${@:3}" ||
        fail "${*:3} could not be fetched, which takes micromamba, mamba or conda"
}

provide_cuda_tools() { provide_gpu_tools cuda bin/nvdisasm cuda-nvrtc=13.0 cuda-nvdisasm=13.0; }

# Its headers and its library for C, which pip's package lacks.
provide_onnxruntime() {
    [[ -d $ONNXRUNTIME/include/onnxruntime ]] || fetch_conda "$ONNXRUNTIME" 'onnxruntime-cpp=1.24.2=*cpu*' ||
        fail "ONNX Runtime's headers come from conda-forge, which needs micromamba, mamba or conda"
}

# oneDNN's OpenMP build. The mutex package selects GCC's OpenMP runtime, which is the one that Convoy is built for.
fetch_onednn() { fetch_conda "$1" 'onednn=3.13.4=omp*' '_openmp_mutex=*=*_gnu'; }

# Makes $PYTHON_TOOLS, an environment with PyTorch and the tools that check Python, unless it is there. PyTorch
# is conda-forge's build for CPUs if that can be fetched, since PyPI's brings 5 GiB of CUDA.
install_python_tools() {
    [[ ! -x $PYTHON_TOOLS/bin/mypy || ! -x $PYTHON_TOOLS/bin/onnxruntime_test ]] || return 0
    if [[ ! -x $PYTHON_TOOLS/bin/python ]] && ! fetch_conda "$PYTHON_TOOLS" pip 'pytorch=*=cpu*' torchvision; then
        install_packages python3-venv python3-dev
        python3 -m venv "$PYTHON_TOOLS" || return
    fi
    step "Installing Python's tools in $PYTHON_TOOLS"
    "$PYTHON_TOOLS/bin/python" -m pip install --quiet torch torchvision timm scikit-image onnxscript ruff mypy pytest \
        expecttest cffi onnxruntime
}

# install_wheel [PIP OPTION...] builds the wheel, and installs it in $PYTHON_TOOLS.
# shellcheck disable=SC2120
install_wheel() {
    install_packages "${BUILD_PACKAGES[@]}"
    install_python_tools
    step "Building and installing the wheel"
    "$PYTHON_TOOLS/bin/python" -m pip install --quiet "$ROOT" --config-settings "build-dir=$BUILD/wheel" \
        --config-settings cmake.define.CONVOY_WERROR=ON "$@"
}

# install_wheel_in FOLDER installs in that environment a wheel that the Python of $PYTHON_TOOLS has built.
install_wheel_in() {
    rm -rf "$1/wheels"
    "$PYTHON_TOOLS/bin/python" -m pip wheel --quiet --no-deps --wheel-dir "$1/wheels" "$ROOT" \
        --config-settings "build-dir=$BUILD/wheel"
    "$1/bin/pip" install --quiet --force-reinstall --no-deps "$1"/wheels/*.whl
}

has_onednn() { grep -q '^CONVOY_HAS_ONEDNN:INTERNAL=ON' "$1/CMakeCache.txt"; }

# configure_with_onednn FOLDER [CMAKE OPTION...]
# Returns 1 if there is no oneDNN to be had, and has then configured the folder without it.
configure_with_onednn() {
    local folder=$1 prefix=$BUILD/onednn
    configure "$@" ${DNNL_ROOT:+-UDNNL_DIR "-DDNNL_ROOT=$DNNL_ROOT"} || exit
    has_onednn "$folder" && return
    [[ -z ${DNNL_ROOT:-} ]] || fail "DNNL_ROOT is $DNNL_ROOT, which holds no oneDNN 3.13 or later with OpenMP"
    [[ -d $prefix/lib/cmake/dnnl ]] || fetch_onednn "$prefix" || return 1
    configure "$folder" -UDNNL_DIR "-DDNNL_ROOT=$(realpath "$prefix")" || exit
    has_onednn "$folder"
}
