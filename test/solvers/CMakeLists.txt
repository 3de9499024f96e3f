file(GLOB support CONFIGURE_DEPENDS support/*.c)
add_library(solver_harness STATIC ${support} ../support/guarded.c ../support/reference.c)
target_compile_definitions(solver_harness PRIVATE SOURCE_FOLDER="${PROJECT_SOURCE_DIR}")
target_link_libraries(solver_harness PUBLIC test_support)

# The AVX-512 kernels once more, on emulated intrinsics, for processors that cannot run the real ones.
# Guard pages watch their memory, and sanitizers would make them very slow to build.
find_path(SIMDE_INCLUDE_DIR simde/x86/avx512.h)
if(TARGET kernels_avx512 AND SIMDE_INCLUDE_DIR)
  convoy_add_kernels(emulated_avx512 avx512 -O1 -w -Wno-psabi -fno-sanitize=all)
  target_compile_definitions(kernels_emulated_avx512 PRIVATE UNROLL=)
  target_include_directories(kernels_emulated_avx512 SYSTEM BEFORE PRIVATE emulated ${SIMDE_INCLUDE_DIR})
  target_sources(solver_harness INTERFACE $<TARGET_OBJECTS:kernels_emulated_avx512>)
  add_dependencies(solver_harness kernels_emulated_avx512)
endif()

foreach(name adjoint allocation bounds compiled determinism epilogue estimates fft guard im2col integers
    layouts many_threads numerics odd_layers overlap_add packed_filter random readahead slow_fallbacks table tile_edges types
    uneven workspace)
  convoy_add_test(solvers/${name})
  target_link_libraries(test_solvers_${name} PRIVATE solver_harness)
endforeach()
target_link_options(test_solvers_allocation PRIVATE
  LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=reallocarray,--wrap=aligned_alloc,--wrap=posix_memalign)

convoy_add_test(solvers/large SLOW)
target_link_libraries(test_solvers_large PRIVATE solver_harness)
set_tests_properties(solvers/large PROPERTIES RUN_SERIAL ON)

add_test(NAME solvers/random_long COMMAND test_solvers_random 600 1000)
add_test(NAME solvers/uneven_all COMMAND test_solvers_uneven all)
set_tests_properties(solvers/random_long solvers/uneven_all PROPERTIES LABELS slow)

convoy_add_test(solvers/differential SLOW)
target_link_libraries(test_solvers_differential PRIVATE solver_harness)

add_subdirectory(families)
add_subdirectory(gpu)
