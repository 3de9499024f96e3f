find_package(ZLIB REQUIRED)

add_library(test_program STATIC program.c)
target_link_libraries(test_program PUBLIC test_support convoy_cjson)
target_compile_definitions(test_program PRIVATE PROGRAM_PATH="$<TARGET_FILE:convoy_cli>")
add_dependencies(test_program convoy_cli)

foreach(name doctor problems run usage)
  convoy_add_test(cli/${name})
  target_link_libraries(test_cli_${name} PRIVATE test_program)
endforeach()
target_link_libraries(test_cli_problems PRIVATE ZLIB::ZLIB)
target_compile_definitions(test_cli_problems PRIVATE WORKLOAD_FOLDER="${PROJECT_SOURCE_DIR}/workloads")
