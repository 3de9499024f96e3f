target_sources(convoy_internal PRIVATE backend.c context.c cpu.c team.c)
target_sources(convoy_internal PRIVATE compiler.c openblas.c process.c)
target_sources(convoy_internal PRIVATE
  cublas.c
  gpu/compiler.c
  gpu/cuda.c
  gpu/graph.c
  gpu/hip.c
  gpu/kernels.c
  gpu/library.c
  gpu/mesh.c
  gpu/nccl.c
  gpu/network.c
  gpu/packages.c
  gpu/rates.c
  gpu/runtime.c
  gpu/session.c
  gpu/stream.c
)
