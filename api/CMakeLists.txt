target_sources(convoy_internal PRIVATE
  argument.c buffers.c command_log.c context.c graph.c graph_plan.c group.c group_plan.c plan.c ranks.c regions.c run.c status.c)
