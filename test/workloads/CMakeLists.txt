file(GLOB workloads ${PROJECT_SOURCE_DIR}/workloads/*.txt)
foreach(workload IN LISTS workloads)
  get_filename_component(name ${workload} NAME_WE)
  add_test(NAME workloads/${name}
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/workload_test.sh $<TARGET_FILE:convoy_cli> ${workload})
  set_tests_properties(workloads/${name} PROPERTIES LABELS slow RUN_SERIAL ON)
endforeach()

foreach(type f32 f16)
  convoy_test_on_gpus(workloads/small_${type} SLOW
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/small_test.sh $<TARGET_FILE:convoy_cli> ${type} ${workloads})
endforeach()
