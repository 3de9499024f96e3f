convoy_add_test(db/kernel_cache)
convoy_add_test(db/find_db)
