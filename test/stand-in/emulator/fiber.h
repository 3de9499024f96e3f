/* Threads of control that take turns on one thread of the host. */
#ifndef CONVOY_TEST_STAND_IN_EMULATOR_FIBER_H
#define CONVOY_TEST_STAND_IN_EMULATOR_FIBER_H

#include <stddef.h>

#ifdef __x86_64__
struct fiber {
    void **stack_pointer;
};
#else
#include <ucontext.h>
struct fiber {
    ucontext_t context;
};
#endif

/* The first switch to the fiber calls `start`, which must not return. The stack ends at a multiple of 16. */
void fiber_prepare(struct fiber *fiber, char *stack, size_t size, void (*start)(void));

void fiber_switch(struct fiber *from, struct fiber *to);

#endif
