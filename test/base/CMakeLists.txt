convoy_add_test(base/decimal)
convoy_add_test(base/duration)
convoy_add_test(base/element)
convoy_add_test(base/sha256)
