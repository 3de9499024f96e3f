#!/usr/bin/env bash
# Runs the test that the argument names, of the training example or of `convoy tune --mpi`.
# CMakeLists.txt sets the environment.
set -euo pipefail
: "${PROGRAM:?}" "${EXAMPLE:?}" "${STAND_INS:?}"

mpirun=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)/mpirun
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

fail() {
    echo "$*" >&2
    tail -n 50 out err >&2
    exit 1
}

expect() { grep -qE -- "$2" "$1" || fail "$1 lacks: $2"; }

write_log() {
    for ((k = 1; k <= $1; k++)); do
        echo "conv -n 1 -c 16 -H 8 -W 9 -k $((8 * k)) -p 1 -q 1 -I NHWC -f NHWC -O NHWC -F 1"
    done >log
}

test_training() {
    for ranks in 2 4; do
        "$mpirun" -n $ranks "$EXAMPLE" >out 2>err || fail "the example failed on $ranks ranks"
        expect out '^step 5: '
        awk '{ if (NR > 1 && $4 + 0 >= loss) exit 1; loss = $4 + 0 }' out || fail "the loss does not fall"
    done
}

# The other ranks are given a folder of their own, as where no file system is shared.
test_tune() {
    write_log 6
    local tune=("$PROGRAM" tune --mpi --report page.html -)
    local job=(-n 1 "${tune[@]}" : -n 2 env "CONVOY_CACHE_DIR=$work/elsewhere" "${tune[@]}")
    "$mpirun" "${job[@]}" <log >out 2>err || fail "tuning failed"
    expect out 'Tuned 6 problems in .* on 3 ranks'
    expect page.html '6 of 6'
    [[ $(grep -c '^total' out) == 1 ]] || fail "more than one rank printed a table"
    [[ $("$PROGRAM" db list elsewhere/find-db.sqlite | grep -c ' tuned ') == 4 ]] ||
        fail "the other ranks should have stored their shares as they went"
    "$PROGRAM" db check
    "$PROGRAM" tune log >out
    expect out '6 were already tuned'

    ! "$mpirun" -n 2 "$PROGRAM" tune --mpi absent >out 2>err || fail "a missing file was no failure"
    [[ $(grep -c 'absent' err) == 1 ]] || fail "the error should be told once"
}

test_tune_unlike_ranks() {
    write_log 2
    local tune=("$PROGRAM" tune --mpi log)
    "$mpirun" -n 1 "${tune[@]}" : -n 1 "${tune[@]}" --threads 2 : -n 1 env CONVOY_MAX_ISA=none "${tune[@]}" \
        >out 2>err || fail "tuning failed"
    expect err 'rank 1 takes no part: .* x2 .*, but rank 0 .* x1 '
    expect err 'rank 2 takes no part: CONVOY_MAX_ISA'
    expect out 'Tuned 2 problems'
}

# Rank 1's compiler sends it a signal. That is needed only for the forward passes, which come last by their
# count, so by then something has been tuned. The job must fail.
lose_rank() {
    write_log 8
    for ((call = 0; call < 100; call++)); do sed -n '1,8s/-F 1/-F 4/p' log; done >heavy
    cat heavy >>log
    # shellcheck disable=SC2016
    printf '#!/bin/sh\nkill -%s $PPID\nexit 1\n' "$1" >cc
    chmod +x cc
    local tune=(CONVOY_SOLVERS= "$PROGRAM" tune --mpi log)
    ! "$mpirun" -n 1 env CONVOY_CC=false "${tune[@]}" : -n 1 env "CONVOY_CC=$work/cc" "${tune[@]}" >out 2>err ||
        fail "the job lost a rank, and did not fail"
}

test_tune_killed_rank() {
    lose_rank KILL
    "$PROGRAM" db check
    local kept
    kept=$("$PROGRAM" db list | grep -c ' tuned ') || fail "nothing was kept"
    "$mpirun" -n 2 "$PROGRAM" tune --mpi log >out 2>err || fail "resuming failed"
    expect out "Tuned $((16 - kept)) problems? .*; $kept (was|were) already tuned"
}

test_tune_hung_rank() {
    CONVOY_STALL_SECONDS=2 lose_rank STOP
    expect err 'rank 0: waited .* which lacks rank 1'
    expect out 'Tuned 8 problems'
    expect out 'A rank was lost, so rank 0 has no result for 8 problems'
    "$mpirun" -n 2 "$PROGRAM" tune --mpi log >out 2>err || fail "resuming failed"
    expect out 'Tuned [1-7] problems? .* were already tuned'
}

# Rank 1 works for longer than the limit on silence, while rank 0 has nothing left to do.
test_tune_slow_rank() {
    write_log 2
    printf '#!/bin/sh\nsleep 3\nexit 1\n' >cc
    chmod +x cc
    local tune=(CONVOY_STALL_SECONDS=2 CONVOY_SOLVERS= "$PROGRAM" tune --mpi log)
    "$mpirun" -n 1 env CONVOY_CC=false "${tune[@]}" : -n 1 env "CONVOY_CC=$work/cc" "${tune[@]}" >out 2>err ||
        fail "a slow rank was taken for a lost one"
    expect out 'Tuned 2 problems in .* on 2 ranks'
}

test_tune_unstored() {
    write_log 4
    local tune=("$PROGRAM" tune --mpi log)
    "$mpirun" -n 1 "${tune[@]}" : -n 1 "${tune[@]}" --db log/db >out 2>err || fail "rank 0 did not take over"
    expect err 'rank 1 has no find-db'
    expect out 'Tuned 4 problems'

    ! "$mpirun" -n 1 "${tune[@]}" --db log/db : -n 1 "${tune[@]}" --db own >out 2>err ||
        fail "rank 0 stored nothing, and did not fail"
    [[ $(grep -c 'could not be stored' err) == 3 ]] || fail "its own result and rank 1's two should be named"
}

# tune_on_gpus FAULT...: a rank for each fault, on a stand-in of its own.
tune_on_gpus() {
    local fault job=()
    for fault in "$@"; do
        job+=(: -n 1 env "LD_LIBRARY_PATH=$STAND_INS" "CONVOY_STAND_IN_FAULT=$fault" CONVOY_DEVICE=cuda:0
            "CONVOY_SOLVERS=gpu.naive,gpu.depthwise" "$PROGRAM" tune --mpi log)
    done
    "$mpirun" "${job[@]:1}" >out 2>err
}

test_tune_dead_gpu() {
    write_log 4
    tune_on_gpus crash '' crash || fail "the rank that was left did not finish"
    expect err 'rank 0 has lost its device'
    expect err 'rank 2 has lost its device'
    expect out 'Tuned 4 problems'

    rm cache/find-db.sqlite*
    ! tune_on_gpus crash crash || fail "the job lost every GPU, and did not fail"
    [[ $(grep -c 'error: 1x16x8x9' err) == 4 ]] || fail "each problem should have its error"
}

# One problem kills every device that it is given to. It may cost two, and the third tunes the others.
test_tune_deadly_problem() {
    write_log 2
    echo 'conv -n 1 -c 16 -H 8 -W 9 -k 16 -g 16 -I NHWC -f NHWC -O NHWC -F 1' >>log
    ! tune_on_gpus crash:depthwise{,,} || fail "the problem was no failure"
    [[ $(grep -c 'has lost its device' err) == 2 ]] || fail "it should cost two ranks"
    expect out 'Tuned 2 problems'
}

unset "${!CONVOY_@}"
export CONVOY_CACHE_DIR=$work/cache CONVOY_DEVICE=cpu CONVOY_NUM_THREADS=1 CONVOY_SOLVERS=-cpu.compiled
cd "$work"
"test_$1"
