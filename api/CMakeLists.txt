target_sources(convoy_internal PRIVATE command_log.c)
target_sources(convoy_internal PRIVATE argument.c buffers.c context.c plan.c run.c status.c)
