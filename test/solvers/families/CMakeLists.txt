# Adds two families as doc/architecture.md says to: a file and a row each. The files that expand the list are built
# again with the longer one, for the portable instruction set, and take the place of the library's.
set(list kernels/cpu/gemm/families.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${list})
file(READ ${PROJECT_SOURCE_DIR}/${list} text)
string(REPLACE "/* end of the rows */" "X(example, __VA_ARGS__) X(example_bytes, __VA_ARGS__)" text "${text}")
file(GENERATE OUTPUT ${list} CONTENT "${text}")

set(users direct/gemm.c direct/gemm_gradient.c direct/word_gemm.c winograd/forward.c winograd/gradient.c)
list(TRANSFORM users PREPEND ${PROJECT_SOURCE_DIR}/solvers/cpu/)
convoy_add_test(solvers/families example.c example_bytes.c ${PROJECT_SOURCE_DIR}/kernels/cpu/table.c ${users})
target_include_directories(test_solvers_families BEFORE PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_compile_definitions(test_solvers_families PRIVATE $<TARGET_PROPERTY:kernels_portable,COMPILE_DEFINITIONS>)
target_link_libraries(test_solvers_families PRIVATE solver_harness)
