/* Patterns of uneven data, such as real tensors have and noise does not. Any pattern can fill any input, so a
 * family of data is a pair of them. */
#ifndef CONVOY_TEST_SOLVERS_SUPPORT_PATTERNS_H
#define CONVOY_TEST_SOLVERS_SUPPORT_PATTERNS_H

#include "test/support/reference.h"

struct site;

struct pattern {
    const char *name;
    double (*value)(const struct site *site);
};

/* Ends with a null name. The first is noise. */
extern const struct pattern patterns[];
int pattern_count(void);

/* For the two inputs of a pass in the order x, dy, w: so x and w, dy and w, or x and dy. */
struct family {
    const struct pattern *of[2];
};

/* By the names of its patterns, which must exist. */
struct family family_of(const char *first, const char *second);

enum role family_role(const convoy_problem *layer, int input);

/* Any two patterns, of which one is often noise. */
struct family random_family(uint64_t *seed);

/* Fills the two inputs among a layer's tensors. The seed also sets the sizes and places that patterns leave
 * open, and both inputs get the same places: a hole in one lies over a bright pixel in the other. */
void family_fill(struct family family, const convoy_problem *layer, uint64_t seed,
                 void *const tensors[ROLES]);

#endif
