#include <string.h>

#include "base/digest.h"
#include "test/support/sandbox.h"

static struct digest digest_of(const char *first, const char *second) {
    return digest_add(digest_add((struct digest){0}, first, strlen(first)), second, strlen(second));
}

static void the_same_parts_give_the_same_hexadecimal_name(void **state) {
    (void)state;
    const struct digest digest = digest_of("ab", "c"), again = digest_of("ab", "c");
    assert_string_equal(digest.text, again.text);
    assert_int_equal(strspn(digest.text, "0123456789abcdef"), DIGEST_LENGTH);
}

static void every_part_counts_with_its_place_and_its_bounds(void **state) {
    (void)state;
    const struct digest digests[] = {digest_of("ab", "c"), digest_of("a", "bc"), digest_of("c", "ab"),
                                     digest_of("ab", "d"), digest_of("xb", "c"), digest_of("abc", "")};
    for (size_t i = 0; i < sizeof digests / sizeof *digests; i++)
        for (size_t j = 0; j < i; j++) assert_string_not_equal(digests[i].text, digests[j].text);
}

static void the_last_byte_of_a_long_part_counts(void **state) {
    (void)state;
    static char text[1000001];
    memset(text, 'a', sizeof text - 1);
    const struct digest before = digest_of("", text);
    text[sizeof text - 2] = 'b';
    const struct digest after = digest_of("", text);
    assert_string_not_equal(before.text, after.text);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_same_parts_give_the_same_hexadecimal_name),
                                       cmocka_unit_test(every_part_counts_with_its_place_and_its_bounds),
                                       cmocka_unit_test(the_last_byte_of_a_long_part_counts)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
