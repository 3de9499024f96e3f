#include "kernels/cpu/kernels.h"

const struct cpu_kernels KERNELS = {.name = ISA_NAME, .lanes = 4};
