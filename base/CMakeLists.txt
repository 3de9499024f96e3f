target_sources(convoy_internal PRIVATE environment.c error.c log.c memory.c names.c)
