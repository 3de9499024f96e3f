# The stand-ins for both vendors' libraries, under the real ones' names: see doc/internals/gpu-testing.md.
add_subdirectory(emulator)

add_custom_target(stand_ins ALL)

# convoy_add_stand_in(<file> [HIP] SOURCES <source>... [LINKS <other file name>...])
function(convoy_add_stand_in file)
  cmake_parse_arguments(PARSE_ARGV 1 arg HIP "" "SOURCES;LINKS")
  string(REGEX MATCH "^lib([a-z0-9]+)(.*)" parts ${file})
  set(target stand_in_${CMAKE_MATCH_1}${CMAKE_MATCH_2})
  add_library(${target} MODULE settings.c ${arg_SOURCES})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${CMAKE_MATCH_1} SUFFIX ${CMAKE_MATCH_2})
  target_link_libraries(${target} PRIVATE emulator Threads::Threads m)
  if(arg_HIP)
    target_compile_definitions(${target} PRIVATE STAND_IN_HIP)
  endif()
  foreach(link IN LISTS arg_LINKS)
    file(CREATE_LINK ${file} ${STAND_IN_FOLDER}/${link} SYMBOLIC)
  endforeach()
  add_dependencies(stand_ins ${target})
endfunction()

set(driver driver/devices.c driver/kernels.c driver/memory.c driver/nccl.c driver/nccl_operations.c
  driver/nodes.c driver/streams.c)
convoy_add_stand_in(libcuda.so.1 SOURCES ${driver} driver/cuda.c driver/cublas.c driver/cudnn.c driver/maps.c
  LINKS libcublas.so.13 libcublas.so.12 libcudnn.so.9 libnccl.so.2)
convoy_add_stand_in(libnvrtc.so.13 SOURCES compiler.c)
convoy_add_stand_in(libnvrtc.so.12 SOURCES compiler.c) # a process may load both, which a link would not allow
foreach(version 12.99 13.99) # any source will do
  add_library(stand_in_builtins_${version} SHARED network.c)
  set_target_properties(stand_in_builtins_${version} PROPERTIES OUTPUT_NAME nvrtc-builtins SUFFIX .so.${version})
  add_dependencies(stand_ins stand_in_builtins_${version})
endforeach()
convoy_add_stand_in(libamdhip64.so.7 HIP SOURCES ${driver} driver/hip.c LINKS librccl.so.1)
convoy_add_stand_in(libhiprtc.so.7 HIP SOURCES compiler.c LINKS libhiprtc.so.6)

# NCCL_NET_PLUGIN=ofi finds this one. With default-plug-in/ on the loader's path, it needs no setting.
convoy_add_stand_in(libnetwork.so SOURCES network.c LINKS libnccl-net-ofi.so librccl-net-ofi.so)
file(MAKE_DIRECTORY ${STAND_IN_FOLDER}/default-plug-in)
foreach(link libnccl-net.so librccl-net.so)
  file(CREATE_LINK ../libnetwork.so ${STAND_IN_FOLDER}/default-plug-in/${link} SYMBOLIC)
endforeach()

convoy_add_gpu_test(stand-in/driver STAND_INS_ONLY)
