/* In place of the oneDNN contestant, in a build that has no oneDNN. */
#include "base/error.h"
#include "bench/contestant.h"

convoy_status contestant_open_onednn(int threads, struct contestant **contestant) {
    (void)threads, (void)contestant;
    return FAIL(CONVOY_UNSUPPORTED,
                "the rival on the CPU is oneDNN, which this build lacks; bench/run fetches it");
}
