target_sources(convoy_internal PRIVATE backend.c context.c cpu.c team.c)
