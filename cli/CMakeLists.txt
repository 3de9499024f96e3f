find_package(ZLIB REQUIRED)

# What the command line shares with the benchmark.
add_library(convoy_cli_support STATIC describe.c lines.c table.c terminal.c text.c workload.c)
target_link_libraries(convoy_cli_support PUBLIC convoy_internal PRIVATE ZLIB::ZLIB)
