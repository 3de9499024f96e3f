target_sources(convoy_internal PRIVATE backend.c context.c cpu.c team.c)
target_sources(convoy_internal PRIVATE compiler.c library.c load.c openblas.c process.c)
add_subdirectory(gpu)
