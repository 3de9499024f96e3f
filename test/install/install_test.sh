#!/usr/bin/env bash
# Installs the build into a temporary prefix, and runs the test that the argument names against it.
# CMakeLists.txt sets the environment.
set -euo pipefail
: "${BUILD:?}" "${LIBDIR:?}" "${CMAKE:?}" "${CC:?}"

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
example=$here/../../examples/example.c
frozen=$here/../api/release-0.1
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
prefix=$work/prefix
lib=$prefix/$LIBDIR
strict=(-pedantic -Wall -Wextra -Werror)
read -ra cflags <<<"${CFLAGS:-}"

fail() {
    echo "$*" >&2
    exit 1
}

skip() {
    echo "skipped: $*"
    exit 77
}

has_dynamic_entry() { [[ $(readelf --dynamic "$1") =~ $2 ]]; }

# Runs the two builds of the example, each of which must be linked as its name says.
run_examples() {
    has_dynamic_entry shared 'NEEDED.*libconvoy\.so\.0' || fail "the shared example does not load the library"
    ! has_dynamic_entry static libconvoy || fail "the static example loads the library"
    LD_LIBRARY_PATH=$lib ./shared
    ./static
}

declared_functions() {
    sed -n 's/^CONVOY_API [^(]*\(convoy_[a-z0-9_]*\)(.*/\1/p' "$prefix"/include/convoy{,_graph,_group,_ranks}.h | sort
}

test_cmake_package() {
    "$CMAKE" -S "$here/consumer" -B . "-DCMAKE_PREFIX_PATH=$prefix" "-DEXAMPLE=$example"
    "$CMAKE" --build .
    run_examples
}

test_pkg_config() {
    local flags
    export PKG_CONFIG_PATH=$lib/pkgconfig
    read -ra flags < <(pkg-config --cflags --libs convoy)
    "$CC" "${cflags[@]}" "$example" "${flags[@]}" -o shared
    read -ra flags < <(pkg-config --static --cflags --libs convoy)
    "$CC" "${cflags[@]}" "$example" "${flags[@]/#-lconvoy/-l:libconvoy.a}" -o static
    run_examples
}

test_header_as_c99() {
    "$CC" -std=c99 "${strict[@]}" -Wpadded -fsyntax-only -x c "$prefix"/include/convoy{,_graph,_group,_ranks}.h
}

# Linking shows that the declarations have C linkage.
test_header_as_cxx() {
    local compiler=${CXX:-c++}
    command -v "$compiler" >/dev/null || skip "there is no C++ compiler"
    printf '#include <convoy%s.h>\n' '' _graph _group _ranks >main.cpp
    echo 'int main() { return !convoy_version() || convoy_buffer_version(0) || convoy_ranks_count(0) ||
        convoy_graph_plan_step_count(0); }' >>main.cpp
    "$compiler" -std=c++11 "${strict[@]}" "-I$prefix/include" -c main.cpp
    "$CC" "${cflags[@]}" main.o "-L$lib" -lconvoy -o main
    LD_LIBRARY_PATH=$lib ./main
}

# frozen_client HEADERS: builds the first release's client with those headers, and runs it on this library.
frozen_client() {
    "$CC" "${cflags[@]}" -std=c99 "${strict[@]}" "-I$1" "$frozen/client.c" "-L$lib" -lconvoy -o client
    CONVOY_SOLVERS=-cpu.compiled LD_LIBRARY_PATH=$lib ./client
}

test_old_binary() { frozen_client "$frozen/include"; }

# Fields hold enums as integers, so abidiff never sees these constants.
test_old_source() {
    frozen_client "$prefix/include"
    {
        printf '#include <convoy_%s.h>\n' group ranks
        grep -ohE 'CONVOY_[A-Z0-9_]+ = -?[0-9]+' "$frozen"/include/*.h |
            sed -E 's/(.*) = (.*)/_Static_assert(\1 == \2, "\1 has changed");/'
    } >constants.c
    "$CC" -std=c11 "-I$prefix/include" -fsyntax-only constants.c
}

test_shared_library() {
    has_dynamic_entry "$lib/libconvoy.so" 'soname: \[libconvoy\.so\.0\]' || fail "the SONAME is wrong"
    has_dynamic_entry "$lib/libconvoy.so" NODELETE || fail "the library can be unloaded"
    nm --dynamic --defined-only --with-symbol-versions "$lib/libconvoy.so" | awk '$2 != "A" { print $3 }' >exports
    ! grep -v '@@CONVOY_' exports || fail "those exports have no version"
    diff <(declared_functions) <(sed 's/@.*//' exports | sort) ||
        fail "the header (<) and the exports (>) differ: see cmake/convoy.map"
}

test_static_library() {
    nm --extern-only --defined-only "$lib/libconvoy.a" | awk 'NF == 3 { print $3 }' | sort >globals
    diff <(declared_functions) globals || fail "the header (<) and the archive's global symbols (>) differ"
}

test_program() { "$prefix/bin/convoy" solvers; }

need_mpi() { [[ -e $lib/libconvoy_mpi.so ]] || skip "the build has no MPI"; }

test_mpi() {
    need_mpi
    local mpirun=$here/../mpi/mpirun
    "$CMAKE" -S "$here/mpi_consumer" -B . "-DCMAKE_PREFIX_PATH=$prefix" "-DEXAMPLE=${example%/*}/train_mpi.c"
    "$CMAKE" --build .
    "$mpirun" -n 1 ./train
    CONVOY_SOLVERS=-cpu.compiled "$mpirun" -n 1 "$prefix/bin/convoy" tune --mpi conv -n 1 -H 8 -W 8 -F 1
}

test_without_mpi() {
    for file in "$prefix/bin/convoy" "$lib/libconvoy.so"; do
        [[ $(ldd "$file") != *libmpi* ]] || fail "$file needs MPI"
    done
    rm -f "$lib/convoy/convoy-tune-mpi.so"
    ! "$prefix/bin/convoy" tune --mpi conv -F 1 2>err || fail "--mpi worked without its module"
    grep 'built only where CMake finds MPI' err
}

# The site links to the modulefile from a folder of its own, edits a setting, and has a find-db in the prefix.
test_modulefile() {
    local start=${MODULESHOME:-/usr/share/modules}/init/bash path
    [[ -e $start ]] || skip "there is no Environment Modules"
    mkdir -p site/convoy "$prefix/share/convoy"
    ln -s "$prefix"/share/modulefiles/convoy/* site/convoy/
    sed -i 's/^set nccl .*/set nccl require-ofi/; s/^set system_db .*/set system_db {}/' "$prefix"/share/modulefiles/convoy/*
    local layer=(conv -n 1 -H 8 -W 8 -F 1)
    CONVOY_SOLVERS=-cpu.compiled "$prefix/bin/convoy" tune --db "$prefix/share/convoy/find-db.sqlite" "${layer[@]}"

    set +u
    # shellcheck source=/dev/null
    source "$start"
    path=$PATH
    unset NCCL_NET_PLUGIN
    module use "$work/site"
    module load convoy
    "$CC" "${cflags[@]}" "$example" -lconvoy -o example
    ./example
    pkg-config --exists convoy
    [[ $(convoy find --json "${layer[@]}") == *system-db* ]] || fail "the site's find-db is not used"
    [[ $CONVOY_NCCL == require-ofi ]] || fail "NCCL's plug-in is not required"
    [[ -z $NCCL_NET_PLUGIN ]] || fail "a plug-in under the default name would not be found"
    module unload convoy
    [[ $PATH == "$path" && -z $CONVOY_SYSTEM_DB$CONVOY_NCCL ]] || fail "unloading left something behind"
}

unset DESTDIR "${!CONVOY_@}"
export CONVOY_CACHE_DIR=$work/cache LC_ALL=C
cd "$work"
# Naming the component spares the manifest of a real install. Moving the files shows them to be relocatable.
"$CMAKE" --install "$BUILD" --component Unspecified --prefix "$work/elsewhere" >/dev/null
mv "$work/elsewhere" "$prefix"
"test_$1"
