/* In place of the oneDNN implementation, in a build that has no oneDNN. */
#include "base/error.h"
#include "bench/implementation.h"

convoy_status implementation_open_onednn(int threads, struct implementation **implementation) {
    (void)threads, (void)implementation;
    return FAIL(CONVOY_UNSUPPORTED,
                "the rival on the CPU is oneDNN, which this build lacks; bench/run fetches it");
}
