#ifndef CONVOY_TEST_FAULTS_LONE_TRANSPORT_H
#define CONVOY_TEST_FAULTS_LONE_TRANSPORT_H

#include <convoy_ranks.h>

/* For a job of one rank, and one such job at a time. It allocates nothing. */
extern const convoy_transport lone_transport;

#endif
