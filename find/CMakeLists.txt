target_sources(convoy_internal PRIVATE
  candidates.c
  check.c
  choice.c
  filter.c
  finder.c
  mode.c
  trial.c
)
