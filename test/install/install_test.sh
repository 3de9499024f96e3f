#!/usr/bin/env bash
# Installs the build into a temporary prefix, and runs the test that the argument names against it.
# CMakeLists.txt sets the environment.
set -euo pipefail
: "${BUILD:?}" "${LIBDIR:?}" "${CMAKE:?}" "${CC:?}"

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
example=$here/../../examples/example.c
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
    sed -n 's/^CONVOY_API [^(]*\(convoy_[a-z0-9_]*\)(.*/\1/p' "$prefix"/include/convoy{,_group,_ranks}.h | sort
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
    "$CC" -std=c99 "${strict[@]}" -Wpadded -fsyntax-only -x c "$prefix"/include/convoy{,_group,_ranks}.h
}

# Linking shows that the declarations have C linkage.
test_header_as_cxx() {
    local compiler=${CXX:-c++}
    command -v "$compiler" >/dev/null || skip "there is no C++ compiler"
    printf '#include <convoy.h>\nint main() { return !convoy_version(); }\n' >main.cpp
    "$compiler" -std=c++11 "${strict[@]}" "-I$prefix/include" -c main.cpp
    "$CC" "${cflags[@]}" main.o "-L$lib" -lconvoy -o main
    LD_LIBRARY_PATH=$lib ./main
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

unset DESTDIR "${!CONVOY_@}"
export CONVOY_CACHE_DIR=$work/cache LC_ALL=C
cd "$work"
# Naming the component spares the manifest of a real install. Moving the files shows them to be relocatable.
"$CMAKE" --install "$BUILD" --component Unspecified --prefix "$work/elsewhere" >/dev/null
mv "$work/elsewhere" "$prefix"
"test_$1"
