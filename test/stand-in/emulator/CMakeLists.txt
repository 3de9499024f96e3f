set(CONVOY_EMULATOR_CACHE ${CMAKE_CURRENT_BINARY_DIR}/cache CACHE PATH
  "Where the emulator keeps the kernels that it has built; build folders may share one")

add_library(emulator SHARED block.c collectives.c counters.c fiber.c image.c mbarriers.c memory.c shared.c
  tma.c wgmma.c)
set_target_properties(emulator PROPERTIES OUTPUT_NAME convoy_emulator)
include(${PROJECT_SOURCE_DIR}/cmake/embed.cmake)
convoy_embed(emulator device.h emulator_device_source HEADERS emulator.h machine.h)
get_filename_component(compiler_folder ${CMAKE_C_COMPILER} DIRECTORY)
set_source_files_properties(image.c PROPERTIES COMPILE_DEFINITIONS
  "COMPILER=\"${CMAKE_C_COMPILER}\";COMPILER_PATH=\"${compiler_folder}:/usr/bin:/bin\";CACHE_FOLDER=\"${CONVOY_EMULATOR_CACHE}\"")
# It checks every access of a kernel itself, and the sanitizers cannot follow its changes of stack.
target_compile_options(emulator PRIVATE -O3 -fno-sanitize=all -fno-strict-aliasing)
target_link_libraries(emulator PRIVATE Threads::Threads ${CMAKE_DL_LIBS} m)

convoy_add_test(stand-in/emulator)
target_link_libraries(test_stand-in_emulator PRIVATE emulator)
