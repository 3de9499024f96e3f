target_sources(convoy_internal PRIVATE kernel_cache.c private_folder.c)
