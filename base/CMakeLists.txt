target_sources(convoy_internal PRIVATE
  digest.c environment.c error.c file_limit.c folder.c log.c median.c memory.c names.c room.c
  text/append.c text/decimal.c text/printable.c text/quantity.c)
target_include_directories(convoy_internal SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
