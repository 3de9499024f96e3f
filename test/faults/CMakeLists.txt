add_library(test_tours STATIC injector.c lone_transport.c sweep.c tours.c)
target_link_libraries(test_tours PUBLIC gpu_scene graph_sketch)
foreach(function calloc reallocarray posix_memalign free
    access chmod close dlopen fclose flock fopen fputs fstat fwrite getcwd lstat mkdir mkdtemp mkostemp open pipe2
    posix_spawn read realpath rename stat write)
  target_link_options(test_tours INTERFACE LINKER:--wrap=${function})
endforeach()

convoy_add_test(faults/cpu)
target_link_libraries(test_faults_cpu PRIVATE test_tours)
add_test(NAME faults/cpu_libraries COMMAND test_faults_cpu libraries)
set_tests_properties(faults/cpu_libraries PROPERTIES LABELS slow)

convoy_add_gpu_test(faults/gpu SLOW STAND_INS_ONLY)
target_link_libraries(test_faults_gpu PRIVATE test_tours)

convoy_add_test(faults/process)
target_compile_definitions(test_faults_process PRIVATE LIBRARY_PATH="$<TARGET_FILE:convoy_shared>")
add_dependencies(test_faults_process convoy_shared)
