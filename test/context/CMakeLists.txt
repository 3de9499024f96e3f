convoy_add_test(context/compiler)
convoy_add_test(context/process)

convoy_add_test(context/openblas)
add_library(openblas_stand_in MODULE openblas_stand_in.c)
set_target_properties(openblas_stand_in PROPERTIES OUTPUT_NAME openblasp SUFFIX .so.0)
add_dependencies(test_context_openblas openblas_stand_in)
set_tests_properties(context/openblas PROPERTIES ENVIRONMENT LD_LIBRARY_PATH=${CMAKE_CURRENT_BINARY_DIR})
