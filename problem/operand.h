/* What a run reads, then what it writes. The first three are the canonical problem's. */
#ifndef CONVOY_PROBLEM_OPERAND_H
#define CONVOY_PROBLEM_OPERAND_H

#include "problem/problem.h"

enum operand {
    OPERAND_X = TENSOR_X,
    OPERAND_W = TENSOR_W,
    OPERAND_Y = TENSOR_Y,
    OPERAND_SCALE,
    OPERAND_BIAS,
    OPERAND_W_ZERO,
    OPERAND_RESIDUAL,
    OPERAND_OUT,
    OPERAND_BIAS_GRADIENT,
    OPERANDS
};

#endif
