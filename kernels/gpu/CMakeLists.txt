# Each kernel becomes one text, gpu_<name>_source, with the headers that it includes.
include(${PROJECT_SOURCE_DIR}/cmake/embed.cmake)
set(headers arguments.h box.h descriptor.h device.h device_hopper.h elements.h epilogue.h fragments.h loaders.h
  matrix.h producer.h results.h ring.h stem.h strip.h swizzle.h tile.h walk.h)
foreach(name bias_gradient col2im copy depthwise depthwise_gradient gemm halo halo_gradient im2col naive reduce
    wgmma_gemm winograd)
  convoy_embed(convoy_internal ${name}.c gpu_${name}_source HEADERS ${headers})
endforeach()
