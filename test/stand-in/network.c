/* The stand-in for NCCL's OFI plug-in. Of its interface, only the name of the network is ever read. */
#include "test/stand-in/settings.h"

struct interface {
    const char *name;
};

extern EXPORTED struct interface ncclNetPlugin_v8;
struct interface ncclNetPlugin_v8 = {"Libfabric"};
