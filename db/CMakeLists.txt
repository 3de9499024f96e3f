target_sources(convoy_internal PRIVATE kernel_cache.c private_folder.c)
target_sources(convoy_internal PRIVATE find_db.c record.c statement.c tables.c transaction.c)
