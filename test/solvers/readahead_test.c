/* The list of addresses that a kernel prefetches. */
#include <string.h>

#include "solvers/cpu/engine/readahead.h"
#include "test/support/sandbox.h"

/* A kernel converts the pace to an integer before it sees that the list is empty. */
static void clearing_defines_all_that_a_kernel_reads(void **state) {
    (void)state;
    struct readahead ahead;
    memset(&ahead, 0xFF, sizeof ahead);
    readahead_clear(&ahead);
    assert_true(ahead.next == 0 && ahead.count == 0 && ahead.bytes_per_product == 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(clearing_defines_all_that_a_kernel_reads)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
