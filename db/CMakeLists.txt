target_sources(convoy_internal PRIVATE kernel_cache.c private_folder.c)
target_sources(convoy_internal PRIVATE
  connection.c fields.c find_db.c record.c schema.c set_aside.c statement.c tables.c upkeep.c)
