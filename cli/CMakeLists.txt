find_package(ZLIB REQUIRED)

# What the command line shares with the benchmark.
add_library(convoy_cli_support STATIC describe.c lines.c table.c terminal.c text.c workload.c)
target_link_libraries(convoy_cli_support PUBLIC convoy_internal PRIVATE ZLIB::ZLIB)

find_path(CJSON_INCLUDE_DIR cJSON.h PATH_SUFFIXES cjson REQUIRED)
find_library(CJSON_LIBRARY cjson REQUIRED)
add_library(convoy_cjson INTERFACE)
target_include_directories(convoy_cjson SYSTEM INTERFACE ${CJSON_INCLUDE_DIR})
target_link_libraries(convoy_cjson INTERFACE ${CJSON_LIBRARY})

add_executable(convoy_cli
  doctor.c
  find.c
  job.c
  json.c
  main.c
  measure.c
  options.c
  problems.c
  run.c
  solvers.c
)
target_link_libraries(convoy_cli PRIVATE convoy_cli_support convoy_cjson)
set_target_properties(convoy_cli PROPERTIES OUTPUT_NAME convoy RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

include(GNUInstallDirs)
install(TARGETS convoy_cli)
