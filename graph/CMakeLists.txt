file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
target_sources(convoy_internal PRIVATE ${sources})
