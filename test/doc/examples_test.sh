#!/usr/bin/env bash
# Builds and runs the C and shell examples of the pages that the arguments name, or else of all, against a fresh
# install. test/python/doc_test.py has those in Python and SQL. CMakeLists.txt sets the environment.
set -euo pipefail
: "${BUILD:?}" "${LIBDIR:?}" "${CMAKE:?}" "${CC:?}"

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
root=${here%/test/doc}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
prefix=$work/prefix
strict=(-std=c11 -Wall -Wextra -Werror)

# The examples' compiler, with the flags that this build's library needs.
cc() {
    local flags
    read -ra flags <<<"${CFLAGS:-}"
    command "$CC" "${flags[@]}" "$@"
}
export -f cc

link_with_convoy() { cc "${strict[@]}" "$@" "-I$prefix/include" "-L$prefix/$LIBDIR" -lconvoy "-Wl,-rpath,$prefix/$LIBDIR"; }

# The files that the examples take for granted. `train` is a program that convolves, on MIOpen if that is to log.
make_scene() {
    mkdir -p "$work/scene/workloads"
    cd "$work/scene"
    ln -s "$root/include" "$root/kernels" .
    ln -s "$BUILD" build
    ln -s "$prefix" PREFIX
    head -n 3 "$root/workloads/resnet50.txt" | awk -f "$root/test/workloads/shrink.awk" >workloads/resnet50.txt
    cp "$root/examples/example.c" app.c
    link_with_convoy app.c -o example
    cat >train <<'END'
#!/bin/sh
[ -n "$MIOPEN_ENABLE_LOGGING_CMD" ] || exec ./example
sed 's|^|MIOpen(HIP): Command [LogCmdConvolution] ./bin/|' workloads/resnet50.txt >&2
END
    chmod +x train
    CONVOY_USER_DB=node1.sqlite ./train >/dev/null
    CONVOY_USER_DB=node2.sqlite convoy run workloads/resnet50.txt >/dev/null
}

# build_c BLOCK FRAME. A whole program becomes app.c, for the shell examples after it.
build_c() {
    local source=app.c mpi=()
    if [[ $2 ]]; then source=$here/frames/$2; else cp "$1" app.c; fi
    # The flags of MPI's wrapper are a list of words.
    ! needs_mpi "$1" || read -ra mpi <<<"-lconvoy_mpi $MPI_FLAGS"
    link_with_convoy "$source" "-DBLOCK=\"$1\"" "${mpi[@]}" -o block
}

needs_mpi() { grep -q convoy_mpi.h "$1"; }

run_c() {
    if needs_mpi "$1"; then "$root/test/mpi/mpirun" -n 2 ./block; else ./block; fi
}

# check_block BLOCK LANGUAGE FRAME REASON_NOT_TO_RUN
check_block() {
    case $2:${4:+not run} in
    c:) build_c "$1" "$3" && run_c "$1" ;;
    c:*) if [[ $3 ]]; then build_c "$1" "$3"; else cc "${strict[@]}" "-I$root" "-I$root/include" -fsyntax-only -x c "$1"; fi ;;
    sh:) bash -euo pipefail "$1" ;;
    sh:*) bash -n "$1" ;;
    *:not\ run) ;;
    *)
        echo "no test runs \"$2\": use c, sh, python or sql, or text for output, or say why the block is not run"
        return 1
        ;;
    esac
}

# Each page starts from the scene, and its examples run in order.
check_page() {
    local page=$1 folder line language frame architecture reason
    folder=$(mktemp -d "$work/page-XXXXXX")
    cp -a "$work/scene" "$folder/scene"
    cd "$folder/scene"
    export CONVOY_CACHE_DIR=$folder/cache
    awk -v "folder=$folder" -f "$here/blocks.awk" "$root/$page" >"$folder/rows"
    while IFS='|' read -r line language frame architecture reason; do
        [[ ! $language =~ ^(|text|json|python|sql)$ ]] || continue
        [[ ${architecture:-$HOSTTYPE} == "$HOSTTYPE" ]] || reason="it is for $architecture"
        if [[ $language == c && ! ${MPI_FLAGS:-} ]] && needs_mpi "$folder/$line"; then
            echo "$page:$line: skipped: the build has no MPI"
        elif check_block "$folder/$line" "$language" "$frame" "$reason" </dev/null >"$folder/output" 2>&1; then
            echo "$page:$line: ${reason:+not run: }${reason:-ran}"
        else
            echo "$page:$line: FAILED"
            tail -n 30 "$folder/output"
            failed=1
        fi
    done <"$folder/rows"
}

cd "$root"
(($# > 0)) || set -- README.md doc/*.md doc/internals/*.md doc/*.1

# One thread and no compiled kernels keep the examples that tune short.
unset DESTDIR "${!CONVOY_@}"
export CONVOY_CACHE_DIR=$work/cache CONVOY_NUM_THREADS=1 CONVOY_SOLVERS=-cpu.compiled CONVOY_CC=$CC
export PATH=$prefix/bin:$PATH PKG_CONFIG_PATH=$prefix/$LIBDIR/pkgconfig
"$CMAKE" --install "$BUILD" --component Unspecified --prefix "$prefix" >/dev/null
cmp doc/convoy.1 "$prefix/share/man/man1/convoy.1"
make_scene

failed=0
for page in "$@"; do check_page "$page"; done
((!failed))
