foreach(name cudnn_operation comparison options)
  convoy_add_test(bench/${name})
  target_link_libraries(test_bench_${name} PRIVATE convoy_bench_support)
endforeach()
target_compile_definitions(test_bench_cudnn_operation PRIVATE SOURCE_FOLDER="${PROJECT_SOURCE_DIR}")

add_test(NAME bench/other_build COMMAND convoy-bench --against-library $<TARGET_FILE:convoy_shared> --pass all --rounds 1
  --seconds 0 --find-mode fast ${CMAKE_CURRENT_SOURCE_DIR}/layers.txt)

find_program(PYTHON3 python3)
if(PYTHON3 AND NOT CMAKE_CROSSCOMPILING)
  add_test(NAME bench/report COMMAND ${PROJECT_BINARY_DIR}/bench/convoy-bench --against-batch 2 --pass all --rounds 1
    --seconds 0 --find-mode fast --chart speed.svg ${CMAKE_CURRENT_SOURCE_DIR}/layers.txt)
endif()

if(CONVOY_HAS_ONEDNN)
  # Each result is checked, so these show that layers of every kind are put to oneDNN as they are meant.
  set(run convoy-bench --pass all --rounds 1 --seconds 0 --find-mode fast ${CMAKE_CURRENT_SOURCE_DIR}/layers.txt)
  add_test(NAME bench/onednn COMMAND ${run})
  add_test(NAME bench/onednn_with_packing COMMAND ${run} --time-packing)
  add_test(NAME bench/onednn_channels_first COMMAND ${run} --layout nchw --time-packing --threads 1)
  add_test(NAME bench/onednn_bf16 COMMAND ${run} --dtype bf16 --threads 1)
  set_tests_properties(bench/onednn bench/onednn_with_packing bench/onednn_channels_first bench/onednn_bf16 PROPERTIES
    SKIP_REGULAR_EXPRESSION "two OpenMP runtimes") # as with clang, and a oneDNN that gcc built
endif()

# Likewise for cuDNN, or its stand-in.
foreach(layout nhwc nchw)
  convoy_test_on_gpus(bench/gpu_${layout} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/gpu_test.sh
    $<TARGET_FILE:convoy-bench> --layout ${layout} ${CMAKE_CURRENT_SOURCE_DIR}/layers.txt)
endforeach()
