target_sources(convoy_internal PRIVATE
  plan.c
  recipe.c
  table.c
  cpu/common.c
  cpu/naive.c
)
