# Tests of the tests: each takes a guard out of the library, and demands that a case then fails.

# add_spoilt_test(<name> <test> <source> <right text> <wrong text>) builds <test>_test.c into fault_<name>, with a
# spoilt copy of one of the library's sources. The caller links it.
function(add_spoilt_test name test source right wrong)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${source})
  file(READ ${PROJECT_SOURCE_DIR}/${source} text)
  string(REPLACE "${right}" "${wrong}" text "${text}")
  file(GENERATE OUTPUT ${name}.c CONTENT "${text}")
  add_executable(fault_${name} ${test}_test.c ${CMAKE_CURRENT_BINARY_DIR}/${name}.c)
endfunction()

# plant_fault(<name> <source> <right text> <wrong text> <test> <case>) does so for a test of this folder that runs
# on both stand-ins, and takes the name of a case after the back end.
function(plant_fault name source right wrong test case)
  get_filename_component(folder ${CMAKE_CURRENT_SOURCE_DIR} NAME)
  add_spoilt_test(${name} ${test} ${source} "${right}" "${wrong}")
  get_target_property(libraries test_${folder}_${test} LINK_LIBRARIES)
  target_link_libraries(fault_${name} PRIVATE ${libraries})
  add_dependencies(fault_${name} stand_ins)
  convoy_test_on_gpus(${folder}/faults/${name} STAND_INS_ONLY COMMAND fault_${name} ${case})
  set_tests_properties(${folder}/faults/${name}/cuda ${folder}/faults/${name}/hip PROPERTIES
    PASS_REGULAR_EXPRESSION "(FAILED | ERROR  ) . ${case}")
endfunction()
