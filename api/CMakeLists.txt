target_sources(convoy_internal PRIVATE command_log.c group.c group_plan.c zero_points.c)
target_sources(convoy_internal PRIVATE argument.c buffers.c context.c plan.c run.c status.c)
target_sources(convoy_internal PRIVATE ranks.c)
