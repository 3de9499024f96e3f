/* The network plug-in that NCCL or RCCL would load, found by their own rules. */
#ifndef CONVOY_CONTEXT_GPU_COLLECTIVES_NETWORK_H
#define CONVOY_CONTEXT_GPU_COLLECTIVES_NETWORK_H

#include "context/backend.h"

struct network {
    bool has_plug_in;
    bool is_ofi;   /* the plug-in is the one for libfabric, and NCCL_NET does not rule it out */
    char name[64]; /* the plug-in's own for its network */
    char path[512];
    char advice[640]; /* empty, or to follow the text: a setting that finds the plug-in or makes sure of it */
    char text[768];   /* its path and name, or why there is none */
};

/* Loads the plug-in for a moment, but does not start it. */
void network_find(enum backend backend, struct network *network);

/* Likewise, and fails with CONVOY_UNSUPPORTED unless is_ofi. */
convoy_status network_require_ofi(enum backend backend, struct network *network);

#endif
