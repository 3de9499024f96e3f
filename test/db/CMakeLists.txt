convoy_add_test(db/kernel_cache)
foreach(name bad_file find_db writers)
  convoy_add_test(db/${name} example.c)
endforeach()

convoy_add_test(db/format)
target_link_libraries(test_db_format PRIVATE test_program)
target_compile_definitions(test_db_format PRIVATE FORMAT_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}/format-1")
