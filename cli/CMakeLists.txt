# What the command line shares with the benchmark.
add_library(convoy_cli_support STATIC describe.c json.c lines.c table.c terminal.c text.c workload.c)
target_link_libraries(convoy_cli_support PUBLIC convoy_internal cJSON::cJSON PRIVATE ZLIB::ZLIB)

add_executable(convoy_cli doctor.c find.c job.c main.c measure.c options.c problems.c run.c solvers.c)
target_sources(convoy_cli PRIVATE doctor_devices.c doctor_network.c findings.c)
target_sources(convoy_cli PRIVATE
  db/census.c db/command.c db/export.c db/import.c db/json_stream.c db/list.c db/prune.c db/stats.c)
target_link_libraries(convoy_cli PRIVATE convoy_cli_support)
set_target_properties(convoy_cli PROPERTIES OUTPUT_NAME convoy RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

include(GNUInstallDirs)
install(TARGETS convoy_cli)
