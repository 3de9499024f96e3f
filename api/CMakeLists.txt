target_sources(convoy_internal PRIVATE command_log.c)
