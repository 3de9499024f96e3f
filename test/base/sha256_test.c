#include <string.h>

#include "base/sha256.h"
#include "test/support/sandbox.h"

static void expect_digest(const char *text, int repeats, const char *expected) {
    struct sha256 hash = sha256_start();
    for (int i = 0; i < repeats; i++) sha256_add(&hash, text, strlen(text));
    const struct digest digest = sha256_finish(hash);
    assert_string_equal(digest.text, expected);
}

/* The last two lengths are on either side of needing a block for the padding alone. */
static void agrees_with_known_digests(void **state) {
    (void)state;
    expect_digest("", 1, "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855");
    expect_digest("abc", 1, "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
    expect_digest("a", 1000000, "cdc76e5c9914fb9281a1c7e284d73e67f1809a48a497200e046d39ccc7112cd0");
    expect_digest("a", 55, "9f4390f8d30c2dd92ec9f095b65e2b9ae9b0a925a5258e241c9f1e910f734318");
    expect_digest("a", 56, "b35439a4ac6f0948b6d6f9e3c6af0f5f590ce20f1bde7090ef7970686ec6738a");
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(agrees_with_known_digests)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
