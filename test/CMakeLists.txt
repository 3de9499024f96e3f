find_path(CMOCKA_INCLUDE_DIR cmocka.h)
find_library(CMOCKA_LIBRARY cmocka)
if(NOT CMOCKA_INCLUDE_DIR OR NOT CMOCKA_LIBRARY)
  message(STATUS "cmocka was not found, so the tests are not built (on Debian: libcmocka-dev)")
  return()
endif()

add_library(test_support STATIC support/accuracy.c support/fixtures.c support/gpu.c support/sandbox.c)
target_link_libraries(test_support PUBLIC convoy_internal ${CMOCKA_LIBRARY})
target_include_directories(test_support SYSTEM PUBLIC ${CMOCKA_INCLUDE_DIR})

# convoy_add_test(<folder>/<name> [SLOW] [more sources]) builds <name>_test.c into the test <folder>/<name>.
# SLOW gives it the label `slow`, which scripts/test leaves out.
function(convoy_add_test test)
  cmake_parse_arguments(PARSE_ARGV 1 arg SLOW "" "")
  string(REPLACE "/" "_" target "test_${test}")
  get_filename_component(name ${test} NAME)
  add_executable(${target} ${name}_test.c ${arg_UNPARSED_ARGUMENTS})
  target_link_libraries(${target} PRIVATE test_support)
  add_test(NAME ${test} COMMAND ${target})
  # On a machine with a GPU, the device `auto` must still be the CPU.
  set_tests_properties(${test} PROPERTIES ENVIRONMENT "CUDA_VISIBLE_DEVICES=-1;HIP_VISIBLE_DEVICES=-1")
  if(arg_SLOW)
    set_tests_properties(${test} PROPERTIES LABELS slow)
  endif()
endfunction()

set(CONVOY_TEST_GPU "" CACHE STRING "cuda or hip: adds the tests, labelled `hardware`, that need a real GPU")
add_custom_target(hardware_tests) # builds what they run
add_dependencies(hardware_tests convoy_cli convoy-bench stand_ins)
set(STAND_IN_FOLDER ${CMAKE_CURRENT_BINARY_DIR}/stand-in)

# convoy_test_on_gpus(<test> [SLOW] [STAND_INS_ONLY] COMMAND <program> [<argument>...]) runs a program, with a
# back end as its first argument, as <test>/cuda and <test>/hip on the stand-ins, and as <test>/hardware.
function(convoy_test_on_gpus test)
  cmake_parse_arguments(PARSE_ARGV 1 arg "SLOW;STAND_INS_ONLY" "" COMMAND)
  list(POP_FRONT arg_COMMAND program)
  foreach(backend cuda hip)
    add_test(NAME ${test}/${backend} COMMAND ${program} ${backend} ${arg_COMMAND})
    set_tests_properties(${test}/${backend} PROPERTIES ENVIRONMENT LD_LIBRARY_PATH=${STAND_IN_FOLDER})
    if(arg_SLOW)
      set_tests_properties(${test}/${backend} PROPERTIES LABELS slow)
    endif()
  endforeach()
  if(arg_STAND_INS_ONLY)
    return()
  endif()
  set_property(TEST ${test}/cuda APPEND PROPERTY LABELS for-the-kit) # of scripts/pack-gpu-kit
  if(TARGET ${program})
    add_dependencies(hardware_tests ${program})
  endif()
  if(CONVOY_TEST_GPU)
    add_test(NAME ${test}/hardware COMMAND ${program} ${CONVOY_TEST_GPU} ${arg_COMMAND})
    set_tests_properties(${test}/hardware PROPERTIES LABELS hardware)
  endif()
endfunction()

# convoy_add_gpu_test(<folder>/<name> [SLOW] [STAND_INS_ONLY]) builds <name>_test.c, and runs it likewise.
function(convoy_add_gpu_test test)
  string(REPLACE "/" "_" target "test_${test}")
  get_filename_component(name ${test} NAME)
  add_executable(${target} ${name}_test.c)
  target_link_libraries(${target} PRIVATE test_support)
  add_dependencies(${target} stand_ins)
  convoy_test_on_gpus(${test} ${ARGN} COMMAND ${target})
endfunction()

include(plant_fault.cmake)

foreach(folder stand-in base problem kernels db context solvers find graph group api cli gpu faults fuzz threads mpi bench install doc workloads)
  add_subdirectory(${folder})
endforeach()
