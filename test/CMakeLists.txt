find_package(PkgConfig QUIET)
if(PkgConfig_FOUND)
  pkg_check_modules(cmocka QUIET IMPORTED_TARGET cmocka)
endif()
if(NOT cmocka_FOUND)
  message(STATUS "cmocka was not found, so the tests are not built")
  return()
endif()

add_library(test_support STATIC support/sandbox.c)
target_link_libraries(test_support PUBLIC convoy_internal PkgConfig::cmocka)

# convoy_add_test(<folder>/<name> [more sources]) builds <name>_test.c into the test <folder>/<name>.
function(convoy_add_test test)
  string(REPLACE "/" "_" target "test_${test}")
  get_filename_component(name ${test} NAME)
  add_executable(${target} ${name}_test.c ${ARGN})
  target_link_libraries(${target} PRIVATE test_support)
  add_test(NAME ${test} COMMAND ${target})
endfunction()

foreach(folder base problem kernels db context solvers find api cli install)
  add_subdirectory(${folder})
endforeach()
