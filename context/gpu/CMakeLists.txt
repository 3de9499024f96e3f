target_sources(convoy_internal PRIVATE
  compiler.c
  graph.c
  kernels.c
  mesh.c
  runtime.c
  session.c
  stream.c
  collectives/nccl.c
  collectives/network.c
  vendors/cublas.c
  vendors/cuda.c
  vendors/hip.c
)
