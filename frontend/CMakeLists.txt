# What the command line and the benchmarks share: reading options and logs, and writing tables, JSON and files.
add_library(convoy_frontend STATIC
  arguments.c describe.c json.c lines.c output_file.c table.c terminal.c text.c workload.c)
target_link_libraries(convoy_frontend PUBLIC convoy_internal cJSON::cJSON PRIVATE ZLIB::ZLIB)
