#include "problem/activation.h"

#include <math.h>

const struct name activation_names[] = {{"identity", CONVOY_IDENTITY},
                                        {"relu", CONVOY_RELU},
                                        {"relu6", CONVOY_RELU6},
                                        {"leaky-relu", CONVOY_LEAKY_RELU},
                                        {"gelu", CONVOY_GELU},
                                        {"gelu-tanh", CONVOY_GELU_TANH},
                                        {"silu", CONVOY_SILU},
                                        {"hard-swish", CONVOY_HARD_SWISH},
                                        {NULL, 0}};

static double relu6(double value) { return value < 0 ? 0 : value > 6 ? 6 : value; }

double activation_apply(enum convoy_activation activation, double slope, double value) {
    switch (activation) {
    case CONVOY_RELU: return value < 0 ? 0 : value;
    case CONVOY_RELU6: return relu6(value);
    case CONVOY_LEAKY_RELU: return value < 0 ? slope * value : value;
    case CONVOY_GELU: return 0.5 * value * erfc(-value * M_SQRT1_2);
    case CONVOY_GELU_TANH:
        return value / (1 + exp(-sqrt(8 / M_PI) * (value + 0.044715 * value * value * value)));
    case CONVOY_SILU: return value / (1 + exp(-value));
    case CONVOY_HARD_SWISH: return value * (relu6(value + 3) / 6);
    default: return value;
    }
}
