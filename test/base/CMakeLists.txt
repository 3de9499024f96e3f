convoy_add_test(base/sha256)
