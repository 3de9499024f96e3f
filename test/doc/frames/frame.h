/* A frame is a program around a fragment of the manual, which it includes as BLOCK. */
#ifndef CONVOY_TEST_DOC_FRAMES_FRAME_H
#define CONVOY_TEST_DOC_FRAMES_FRAME_H

#include <convoy.h>
#include <stdio.h>
#include <stdlib.h>

#define EXPECT(condition) expect(condition, #condition)
#define EXPECT_OK(call) EXPECT((call) == CONVOY_OK)

static inline void expect(int holds, const char *condition) {
    if (holds) return;
    (void)fprintf(stderr, "this does not hold: %s (last error: %s)\n", condition, convoy_last_error());
    exit(1);
}

static inline convoy_context *cpu_context(void) {
    convoy_context *context = NULL;
    EXPECT_OK(convoy_context_create(
        &(convoy_context_options){.size = sizeof(convoy_context_options), .device = "cpu"}, &context));
    return context;
}

#endif
