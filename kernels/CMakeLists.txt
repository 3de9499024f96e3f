# Builds the microkernels once more, for one instruction set, as the object library kernels_<isa>.
function(convoy_add_kernels isa)
  add_library(kernels_${isa} OBJECT ${PROJECT_SOURCE_DIR}/kernels/cpu/kernels.c)
  target_compile_definitions(kernels_${isa} PRIVATE KERNELS=cpu_kernels_${isa} ISA_NAME="${isa}")
  target_compile_options(kernels_${isa} PRIVATE ${ARGN})
  target_sources(convoy_internal PRIVATE $<TARGET_OBJECTS:kernels_${isa}>)
endfunction()

convoy_add_kernels(portable)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  convoy_add_kernels(avx2 -mavx2 -mfma)
  convoy_add_kernels(avx512 -mavx512f -mfma)
endif()
