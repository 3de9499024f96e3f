convoy_add_test(context/compiler)
convoy_add_test(context/context)
convoy_add_test(context/team)
convoy_add_test(context/process)

convoy_add_test(context/openblas)
add_library(openblas_stand_in MODULE openblas_stand_in.c)
set_target_properties(openblas_stand_in PROPERTIES OUTPUT_NAME openblasp SUFFIX .so.0)
add_dependencies(test_context_openblas openblas_stand_in)
set_tests_properties(context/openblas PROPERTIES ENVIRONMENT LD_LIBRARY_PATH=${CMAKE_CURRENT_BINARY_DIR})
convoy_add_gpu_test(context/nccl STAND_INS_ONLY)
convoy_test_on_gpus(context/nccl_default STAND_INS_ONLY COMMAND test_context_nccl default)
set_tests_properties(context/nccl_default/cuda context/nccl_default/hip PROPERTIES
  ENVIRONMENT LD_LIBRARY_PATH=${STAND_IN_FOLDER}:${STAND_IN_FOLDER}/default-plug-in)
convoy_test_on_gpus(context/nccl_without_blocking STAND_INS_ONLY COMMAND test_context_nccl)
set_property(TEST context/nccl_without_blocking/cuda context/nccl_without_blocking/hip APPEND PROPERTY
  ENVIRONMENT NCCL_COMM_BLOCKING=0)
plant_fault(unnamed_network context/gpu/collectives/nccl.c "config.network = network.name" ""
  nccl a_required_plug_in_that_fails_to_start_is_not_replaced_by_sockets)

convoy_add_test(context/library)
target_compile_definitions(test_context_library PRIVATE FOLDER="${CMAKE_CURRENT_BINARY_DIR}"
  STAND_IN_FOLDER="${STAND_IN_FOLDER}")
add_dependencies(test_context_library stand_ins)
foreach(version 1 2 3 8) # any source will do
  add_library(versioned_${version} SHARED openblas_stand_in.c)
  set_target_properties(versioned_${version} PROPERTIES OUTPUT_NAME versioned SUFFIX .so.${version})
  add_dependencies(test_context_library versioned_${version})
endforeach()
