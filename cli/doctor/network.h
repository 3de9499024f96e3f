/* The part of convoy doctor that is about NCCL, RCCL and their networks. */
#ifndef CONVOY_CLI_DOCTOR_NETWORK_H
#define CONVOY_CLI_DOCTOR_NETWORK_H

#include "cli/doctor/findings.h"
#include "context/context.h"

/* Needs no GPU, so that it tells something on a login node too. */
void examine_network(struct report *report, const struct context *context);

#endif
