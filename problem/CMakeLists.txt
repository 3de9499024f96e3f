target_sources(convoy_internal PRIVATE problem.c validate.c view.c)
