target_sources(convoy_internal PRIVATE
  environment.c error.c file_limit.c folder.c log.c median.c memory.c names.c room.c sha256.c
  text/decimal.c text/duration.c text/printable.c text/size.c)
