convoy_add_test(db/kernel_cache)
foreach(name bad_file find_db writers)
  convoy_add_test(db/${name} example.c)
endforeach()
