if(NOT TARGET convoy_mpi OR NOT MPIEXEC_EXECUTABLE)
  message(STATUS "There is no MPI or no mpirun, so the tests of ranks are left out")
  return()
endif()

add_library(test_world STATIC world.c ${PROJECT_SOURCE_DIR}/mpi/join.c $<TARGET_OBJECTS:convoy_mpi_transport>)
target_link_libraries(test_world PUBLIC test_support MPI::MPI_C)
foreach(name gpu operations stall)
  add_executable(test_mpi_${name} ${name}_test.c)
  target_link_libraries(test_mpi_${name} PRIVATE test_world)
endforeach()
add_dependencies(test_mpi_gpu stand_ins)

add_executable(train_mpi ${PROJECT_SOURCE_DIR}/examples/train_mpi.c)
target_link_libraries(train_mpi PRIVATE convoy::mpi m)

# add_mpi_test(<name> <command>...). Each has the machine to itself, since a starved rank looks like a lost one.
function(add_mpi_test name)
  add_test(NAME mpi/${name} COMMAND ${ARGN})
  set(environment "MPIEXEC=${MPIEXEC_EXECUTABLE}" "PROGRAM=$<TARGET_FILE:convoy_cli>" "EXAMPLE=$<TARGET_FILE:train_mpi>")
  list(APPEND environment "STAND_INS=${STAND_IN_FOLDER}")
  set_tests_properties(mpi/${name} PROPERTIES ENVIRONMENT "${environment}" PROCESSORS 2)
endfunction()

set(mpirun ${CMAKE_CURRENT_SOURCE_DIR}/mpirun)
foreach(ranks 2 4)
  add_mpi_test(operations/${ranks} ${mpirun} -n ${ranks} $<TARGET_FILE:test_mpi_operations>)
  add_mpi_test(stall/${ranks} ${mpirun} -n ${ranks} $<TARGET_FILE:test_mpi_stall>)
endforeach()
foreach(backend cuda hip)
  set(on_gpus env LD_LIBRARY_PATH=${STAND_IN_FOLDER} $<TARGET_FILE:test_mpi_gpu> ${backend})
  add_mpi_test(gpu/${backend} ${mpirun} -n 2 ${on_gpus})
  add_mpi_test(gpu_rounding/${backend} ${mpirun} -n 3 ${on_gpus})
endforeach()
foreach(case training tune tune_unlike_ranks tune_killed_rank tune_hung_rank tune_slow_rank tune_unstored
    tune_dead_gpu tune_deadly_problem)
  add_mpi_test(${case} ${CMAKE_CURRENT_SOURCE_DIR}/programs_test.sh ${case})
endforeach()
set_tests_properties(mpi/gpu/hip mpi/gpu_rounding/hip mpi/tune_hung_rank PROPERTIES LABELS slow)

# Names are matched twice: by rank 0 when it pairs requests, and by each rank when it hears a verdict.
function(match_by_order name source right wrong)
  add_spoilt_test(${name} operations ${source} "${right}" "${wrong}")
  target_link_libraries(fault_${name} PRIVATE test_world)
  add_mpi_test(faults/${name} ${mpirun} -n 2 $<TARGET_FILE:fault_${name}> operations_are_matched_by_name_and_not_by_order)
  set_tests_properties(mpi/faults/${name} PROPERTIES PASS_REGULAR_EXPRESSION "different names were matched")
endfunction()

match_by_order(requests_by_order group/ranks/coordinator.c
  "strcmp((*link)->first.name.text, request->name.text) != 0" "false")
match_by_order(verdicts_by_order group/ranks/progress.c "*ranks_find(ranks, verdict->name.text)"
  "ranks->operations; while (operation && operation->verdict.name.text[0]) operation = operation->next")
