# Each test installs the build into a temporary prefix, and looks at it as a user would.
set(flags "")
if(CONVOY_SANITIZE)
  set(flags -fsanitize=${CONVOY_SANITIZE})
endif()
set(environment
  "BUILD=${PROJECT_BINARY_DIR}" "LIBDIR=${CMAKE_INSTALL_LIBDIR}" "CMAKE=${CMAKE_COMMAND}"
  "CMAKE_GENERATOR=${CMAKE_GENERATOR}" "CC=${CMAKE_C_COMPILER}" "CFLAGS=${flags}"
  "MPIEXEC=${MPIEXEC_EXECUTABLE}")

foreach(case cmake_package pkg_config header_as_c99 header_as_cxx shared_library static_library program
    old_binary old_source mpi without_mpi modulefile)
  add_test(NAME install/${case} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/install_test.sh ${case})
  set_tests_properties(install/${case} PROPERTIES ENVIRONMENT "${environment}" SKIP_RETURN_CODE 77)
endforeach()
