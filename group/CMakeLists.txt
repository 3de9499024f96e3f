target_sources(convoy_internal PRIVATE buffer.c group.c split.c split_run.c sum.c)
target_sources(convoy_internal PRIVATE
  ranks/coordinator.c ranks/heartbeat.c ranks/join.c ranks/message.c ranks/plans.c ranks/progress.c ranks/ranks.c
  ranks/transfer.c ranks/watchdog.c)
