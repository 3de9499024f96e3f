# All of the benchmark that needs no rival at build time. cuDNN is opened at run time.
add_library(convoy_bench_support STATIC
  comparison.c convoy.c implementation.c machine.c options.c race.c task.c
  cudnn/cudnn.c cudnn/descriptors.c cudnn/operation.c)
target_link_libraries(convoy_bench_support PUBLIC convoy_frontend)

add_executable(convoy-bench-lookup lookup/main.c)
target_link_libraries(convoy-bench-lookup PRIVATE convoy_frontend)

# The program only measures. convoy-bench is a script that runs it under report/.
add_executable(convoy-bench document.c main.c setup.c)
set_target_properties(convoy-bench PROPERTIES OUTPUT_NAME convoy-bench-layers)
configure_file(convoy-bench.in convoy-bench @ONLY)
target_compile_definitions(convoy-bench PRIVATE WORKLOADS_FOLDER="${PROJECT_SOURCE_DIR}/workloads")
target_link_libraries(convoy-bench PRIVATE convoy_bench_support)

add_executable(convoy-bench-modes modes/main.c modes/modes.c)
target_link_libraries(convoy-bench-modes PRIVATE convoy_bench_support)

add_executable(convoy-bench-scaling scaling/main.c)
target_link_libraries(convoy-bench-scaling PRIVATE convoy_bench_support)

# Only the OpenMP build can be held to a number of threads, and shares Convoy's.
find_package(DNNL 3.13 CONFIG QUIET)
if(NOT DNNL_FOUND OR NOT DNNL_CPU_RUNTIME STREQUAL "OMP")
  set(CONVOY_HAS_ONEDNN OFF CACHE INTERNAL "Read by the scripts")
  message(STATUS "convoy-bench has no rival on the CPU: that needs oneDNN 3.13 or later with OpenMP, "
                 "which bench/run fetches")
  target_sources(convoy-bench PRIVATE onednn/absent.c)
  return()
endif()
set(CONVOY_HAS_ONEDNN ON CACHE INTERNAL "Read by the scripts")
target_sources(convoy-bench PRIVATE onednn/geometry.c onednn/onednn.c)
target_link_libraries(convoy-bench PRIVATE DNNL::dnnl)

# An OpenMP runtime that comes with oneDNN is newer than the compiler's, and must serve both libraries. CMake
# would warn of that if it set the path itself.
set_target_properties(convoy-bench PROPERTIES SKIP_BUILD_RPATH ON)
target_link_options(convoy-bench PRIVATE LINKER:-rpath,$<TARGET_FILE_DIR:DNNL::dnnl>)
