convoy_add_test(solvers/im2col against_naive.c)

add_library(solver_harness STATIC harness.c layers.c ../support/guarded.c ../support/reference.c)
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

foreach(name random)
  convoy_add_test(solvers/${name})
  target_link_libraries(test_solvers_${name} PRIVATE solver_harness)
endforeach()
convoy_add_test(solvers/compiled against_naive.c)
