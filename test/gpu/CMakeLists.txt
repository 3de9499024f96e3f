add_library(gpu_scene STATIC scene.c)
target_link_libraries(gpu_scene PUBLIC test_support)
foreach(name find reach run stage)
  convoy_add_gpu_test(gpu/${name})
  target_link_libraries(test_gpu_${name} PRIVATE gpu_scene)
endforeach()

convoy_add_gpu_test(gpu/programs STAND_INS_ONLY)
target_link_libraries(test_gpu_programs PRIVATE test_program)
target_compile_definitions(test_gpu_programs PRIVATE BENCH_PATH="$<TARGET_FILE:convoy-bench>"
  STAND_IN_FOLDER="${STAND_IN_FOLDER}")
add_dependencies(test_gpu_programs convoy-bench)

plant_fault(dropped_self_bit context/gpu/mesh.c "if (reader == owner)" "if (false)"
  reach a_device_always_has_its_own_bit)
plant_fault(unenabled_peer context/gpu/mesh.c "if (!error) error = enable(" "if (false) error = enable("
  reach a_peer_is_read_exactly_if_the_mask_says_so)
# A run stays on whichever device the caller had current.
plant_fault(wrong_device api/run.c "struct gpu_stream stream = open_stream(plan->context, args->stream)"
  "struct gpu_stream stream = {.session = plan->context->context.gpu.session, .handle = args->stream}"
  run the_current_device_is_left_as_it_was)
plant_fault(wrong_stream context/gpu/kernels.c "stream->handle, NULL, extra" "NULL, NULL, extra"
  run a_run_only_queues_work_on_the_callers_stream)
