add_executable(gpu_builds builds.c)
target_link_libraries(gpu_builds PRIVATE solver_harness)
add_dependencies(gpu_builds stand_ins)
