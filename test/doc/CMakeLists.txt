# The README, the manual and the man page. doc/internals/testing.md says how their examples are marked.
foreach(case links names_exist coverage man_page)
  add_test(NAME doc/${case} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/text_test.sh ${case} $<TARGET_FILE:convoy_cli>)
endforeach()

set(environment "BUILD=${PROJECT_BINARY_DIR}" "LIBDIR=${CMAKE_INSTALL_LIBDIR}" "CMAKE=${CMAKE_COMMAND}"
  "CC=${CMAKE_C_COMPILER}" CUDA_VISIBLE_DEVICES=-1 HIP_VISIBLE_DEVICES=-1)
if(CONVOY_SANITIZE)
  list(APPEND environment "CFLAGS=-fsanitize=${CONVOY_SANITIZE}")
endif()
if(TARGET convoy_mpi AND MPIEXEC_EXECUTABLE)
  list(TRANSFORM MPI_C_INCLUDE_DIRS PREPEND -isystem OUTPUT_VARIABLE includes)
  string(JOIN " " mpi_flags ${includes} ${MPI_C_LIBRARIES})
  list(APPEND environment "MPI_FLAGS=${mpi_flags}" "MPIEXEC=${MPIEXEC_EXECUTABLE}")
endif()
add_test(NAME doc/examples COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/examples_test.sh)
set_tests_properties(doc/examples PROPERTIES ENVIRONMENT "${environment}")

# The solver that the manual adds, and a table with its row, which takes the place of the library's.
set(command ${CMAKE_CURRENT_SOURCE_DIR}/add_solver.sh
  ${PROJECT_SOURCE_DIR}/doc/internals/adding-a-solver.md ${PROJECT_SOURCE_DIR}/solvers/table.c)
add_custom_command(OUTPUT pointwise.c table.c COMMAND ${command} DEPENDS ${command} VERBATIM)
convoy_add_test(doc/solver)
target_sources(test_doc_solver PRIVATE pointwise.c table.c)
target_link_libraries(test_doc_solver PRIVATE solver_harness)
