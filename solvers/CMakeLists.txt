target_sources(convoy_internal PRIVATE
  plan.c
  recipe.c
  table.c
  cpu/common.c
  cpu/im2col.c
  cpu/naive.c
)
