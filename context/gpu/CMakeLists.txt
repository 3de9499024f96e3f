target_sources(convoy_internal PRIVATE
  compiler.c
  kernels.c
  mesh.c
  reach.c
  runtime.c
  session.c
  stream.c
  collectives/nccl.c
  collectives/network.c
  vendors/cublas.c
  vendors/cuda.c
  vendors/hip.c
)
