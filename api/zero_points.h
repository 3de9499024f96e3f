/* The zero points among a run's arguments. */
#ifndef CONVOY_API_ZERO_POINTS_H
#define CONVOY_API_ZERO_POINTS_H

#include <convoy.h>
#include <stdbool.h>

convoy_status zero_points_check(const convoy_problem *layer, int32_t x_zero, int32_t y_zero, bool has_w_zero);

#endif
