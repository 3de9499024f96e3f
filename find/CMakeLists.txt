target_sources(convoy_internal PRIVATE
  cache.c
  candidates.c
  check.c
  choice.c
  dossier.c
  filter.c
  finder.c
  lock.c
  mode.c
  race.c
  refusal.c
  search.c
  stage.c
  trial.c
)
