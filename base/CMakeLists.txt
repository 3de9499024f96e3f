target_sources(convoy_internal PRIVATE decimal.c environment.c error.c log.c memory.c names.c)
target_sources(convoy_internal PRIVATE sha256.c)
