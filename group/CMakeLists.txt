target_sources(convoy_internal PRIVATE buffer.c group.c split.c split_run.c sum.c)
