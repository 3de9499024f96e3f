target_sources(convoy_internal PRIVATE activation.c overlap.c types.c problem.c validate.c view.c)
target_sources(convoy_internal PRIVATE driver/flags.c driver/layer.c driver/marks.c driver/read.c driver/typos.c
  driver/words.c driver/write.c)
