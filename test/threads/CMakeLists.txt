# They tell most under ThreadSanitizer, as scripts/test-threads runs them.
add_library(test_crowd STATIC crowd.c)
target_link_libraries(test_crowd PUBLIC gpu_scene)

convoy_add_test(threads/cpu SLOW)
convoy_add_gpu_test(threads/gpu SLOW STAND_INS_ONLY)
target_link_libraries(test_threads_cpu PRIVATE test_crowd solver_harness graph_sketch)
target_link_libraries(test_threads_gpu PRIVATE test_crowd)
