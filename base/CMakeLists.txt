target_sources(convoy_internal PRIVATE environment.c error.c log.c memory.c names.c)
target_sources(convoy_internal PRIVATE sha256.c)
