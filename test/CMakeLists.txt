find_package(PkgConfig QUIET)
if(PkgConfig_FOUND)
  pkg_check_modules(cmocka QUIET IMPORTED_TARGET cmocka)
endif()
if(NOT cmocka_FOUND)
  message(STATUS "cmocka was not found, so the tests are not built (on Debian: libcmocka-dev, pkg-config)")
  return()
endif()

add_library(test_support STATIC support/accuracy.c support/fixtures.c support/sandbox.c)
target_link_libraries(test_support PUBLIC convoy_internal PkgConfig::cmocka)

# convoy_add_test(<folder>/<name> [SLOW] [more sources]) builds <name>_test.c into the test <folder>/<name>.
# SLOW gives it the label `slow`, which scripts/test leaves out.
function(convoy_add_test test)
  cmake_parse_arguments(PARSE_ARGV 1 arg SLOW "" "")
  string(REPLACE "/" "_" target "test_${test}")
  get_filename_component(name ${test} NAME)
  add_executable(${target} ${name}_test.c ${arg_UNPARSED_ARGUMENTS})
  target_link_libraries(${target} PRIVATE test_support)
  add_test(NAME ${test} COMMAND ${target})
  if(arg_SLOW)
    set_tests_properties(${test} PROPERTIES LABELS slow)
  endif()
endfunction()

foreach(folder stand-in base problem kernels db context solvers find api cli bench install workloads)
  add_subdirectory(${folder})
endforeach()
