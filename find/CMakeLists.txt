target_sources(convoy_internal PRIVATE
  cache.c choice.c finder.c lock.c mode.c policy.c steps.c tune.c
  candidates/candidates.c candidates/filter.c candidates/refusal.c candidates/times.c
  records/chains.c records/lookup.c records/scope.c records/store.c
  timing/conditions.c timing/duel.c timing/race.c timing/search.c timing/slice.c timing/stage.c
  verify/check.c verify/reference.c verify/trial.c)
