convoy_add_test(db/kernel_cache)
