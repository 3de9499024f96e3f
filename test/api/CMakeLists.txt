convoy_add_test(api/abi)
convoy_add_test(api/arguments)
convoy_add_test(api/run)
convoy_add_test(api/solvers)

convoy_add_test(api/memory)
target_link_options(test_api_memory PRIVATE LINKER:--wrap=calloc,--wrap=reallocarray,--wrap=posix_memalign)
