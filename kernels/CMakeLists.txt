# Builds the microkernels for one instruction set, as the object library kernels_<isa>. `header` names its
# file in cpu/vector/, and the other arguments are its compiler flags.
function(convoy_add_kernels isa header)
  set(cpu ${PROJECT_SOURCE_DIR}/kernels/cpu)
  file(GLOB tiled CONFIGURE_DEPENDS ${cpu}/gemm/*.c ${cpu}/winograd/*.c ${cpu}/depthwise.c)
  file(GLOB planar CONFIGURE_DEPENDS ${cpu}/planar/*.c)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${cpu}/*.c)
  add_library(kernels_${isa} OBJECT ${sources})
  target_compile_definitions(kernels_${isa} PRIVATE
    ISA=${isa} ISA_NAME="${isa}" VECTOR_HEADER="kernels/cpu/vector/${header}.h")
  # The kernels are vectors by hand, so -O3 adds only build time.
  target_compile_options(kernels_${isa} PRIVATE -O2)
  if(CMAKE_C_COMPILER_ID STREQUAL GNU)
    # A tile needs every register. Left alone, GCC keeps the epilogue's constants in some and spills sums,
    # which costs a tenth of the speed. Nor can it follow which samples of a Winograd tile are in use.
    set_source_files_properties(${tiled} PROPERTIES
      COMPILE_OPTIONS "-fira-region=one;-fno-move-loop-invariants;-Wno-maybe-uninitialized")
    # A planar tile is short of registers for its addresses instead, which GCC spills unless each loop is a region.
    set_source_files_properties(${planar} PROPERTIES
      COMPILE_OPTIONS "-fira-region=all;-fno-move-loop-invariants;-Wno-maybe-uninitialized")
  endif()
  set_source_files_properties(${cpu}/fft.c PROPERTIES COMPILE_OPTIONS -ffp-contract=fast)
  if(NOT CONVOY_UNROLL_KERNELS)
    target_compile_options(kernels_${isa} PRIVATE -O1)
    target_compile_definitions(kernels_${isa} PRIVATE UNROLL= "ALWAYS_INLINE=static inline")
  endif()
  if(CONVOY_SANITIZE MATCHES fuzzer) # to trace the comparisons of inner loops would take most of a fuzzer's time
    target_compile_options(kernels_${isa} PRIVATE -fno-sanitize=fuzzer-no-link)
  endif()
  target_compile_options(kernels_${isa} PRIVATE ${ARGN})
endfunction()

set(isas portable)
convoy_add_kernels(portable portable)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  list(APPEND isas avx2 avx512)
  convoy_add_kernels(avx2 avx2 -mavx2 -mfma -mf16c)
  convoy_add_kernels(avx512 avx512 -mavx512f -mavx512bw -mavx512vl -mfma)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  list(APPEND isas neon)
  convoy_add_kernels(neon neon)
endif()
foreach(isa ${isas})
  target_sources(convoy_internal PRIVATE $<TARGET_OBJECTS:kernels_${isa}>)
endforeach()

add_subdirectory(exact)
add_subdirectory(gpu)
