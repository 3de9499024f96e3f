target_sources(convoy_internal PRIVATE
  argument.c buffers.c command_log.c context.c group.c group_plan.c plan.c ranks.c run.c status.c)
