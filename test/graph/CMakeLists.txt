add_library(graph_sketch STATIC reference.c sketch.c ../support/guarded.c)
target_link_libraries(graph_sketch PUBLIC test_support)

foreach(name contracts integers planner random)
  convoy_add_test(graph/${name})
  target_link_libraries(test_graph_${name} PRIVATE graph_sketch)
endforeach()
target_link_options(test_graph_random PRIVATE LINKER:--wrap=plan_chains LINKER:--wrap=race_chain)
add_test(NAME graph/random_many COMMAND test_graph_random 20000 100000)
set_tests_properties(graph/random_many PROPERTIES LABELS slow)

convoy_add_gpu_test(graph/gpu)
target_link_libraries(test_graph_gpu PRIVATE graph_sketch)

add_executable(example_graph ${PROJECT_SOURCE_DIR}/examples/graph.c)
target_link_libraries(example_graph PRIVATE convoy::convoy)
add_test(NAME graph/example COMMAND example_graph)
set_tests_properties(graph/example PROPERTIES
  ENVIRONMENT CONVOY_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/cache
  PASS_REGULAR_EXPRESSION "55x55, the middle pixel is 2.000")
