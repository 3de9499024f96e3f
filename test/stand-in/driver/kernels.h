/* A kernel that a stand-in driver has handed out. */
#ifndef CONVOY_TEST_STAND_IN_DRIVER_KERNELS_H
#define CONVOY_TEST_STAND_IN_DRIVER_KERNELS_H

#include "test/stand-in/driver/machine.h"

struct function {
    struct function *next;
    const struct module *module;
    const struct emulator_kernel *kernel;
    int shared_limit; /* of one block, in bytes */
    char name[ITEM_CAPACITY];
    char label[ITEM_CAPACITY + LABEL_CAPACITY]; /* the name, then the module's label */
};

/* The argument is in the launch, or else in `extra`. */
int submit_launch(const struct function *function, struct emulator_launch launch, void *stream,
                  void *const *extra);

#endif
