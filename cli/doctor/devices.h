/* The part of convoy doctor that is about back ends and their devices. */
#ifndef CONVOY_CLI_DOCTOR_DEVICES_H
#define CONVOY_CLI_DOCTOR_DEVICES_H

#include "cli/doctor/findings.h"
#include "context/context.h"

/* Tries every back end that is allowed, not only the context's, and enables all the peer access that it can.
 */
void examine_backends(struct report *report, const struct context *context);

#endif
