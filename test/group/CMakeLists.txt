add_library(test_machine STATIC machine.c)
target_link_libraries(test_machine PUBLIC test_support)
foreach(name buffer chains plan routes)
  convoy_add_gpu_test(group/${name} STAND_INS_ONLY)
  target_link_libraries(test_group_${name} PRIVATE test_machine)
endforeach()
convoy_test_on_gpus(group/chains_of_all_solvers SLOW STAND_INS_ONLY COMMAND test_group_chains all)

plant_fault(empty_copy group/buffer.c "replica->version != 0 && " "" buffer an_empty_copy_is_never_read)

# The example, on a group of all three back ends.
add_executable(example_group ${PROJECT_SOURCE_DIR}/examples/group.c)
target_link_libraries(example_group PRIVATE convoy::convoy)
add_dependencies(example_group stand_ins)
add_test(NAME group/example COMMAND example_group cuda:0 hip:1 cpu)
set_tests_properties(group/example PROPERTIES ENVIRONMENT
  "LD_LIBRARY_PATH=${STAND_IN_FOLDER};CONVOY_FIND_MODE=FAST;CONVOY_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/cache")
