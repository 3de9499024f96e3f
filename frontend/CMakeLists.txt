# What the command line and the benchmarks share: reading options and logs, and writing tables, JSON and files.
add_library(convoy_frontend STATIC
  arguments.c describe.c json.c output_file.c table.c terminal.c text.c workload.c
  logs/benchdnn.c logs/call.c logs/cudnn.c logs/lines.c logs/miopen_keys.c logs/miopen_tests.c logs/onednn_terms.c
  logs/onednn_verbose.c logs/read.c logs/scan.c logs/source.c)
target_link_libraries(convoy_frontend PUBLIC convoy_internal cJSON::cJSON PRIVATE ZLIB::ZLIB)
