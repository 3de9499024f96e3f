# ONNX's operators as Convoy's graphs, for the execution provider and the command line.
add_library(convoy_onnx STATIC builder.c bytes.c model.c patterns.c regions.c translate.c
  operators/arithmetic.c operators/layers.c operators/norms.c operators/pixels.c operators/quantization.c
  operators/views.c)
target_link_libraries(convoy_onnx PRIVATE m)
