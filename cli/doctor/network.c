/* The part of convoy doctor that is about NCCL, RCCL and their networks. */
#include "context/gpu/collectives/network.h"
#include "cli/doctor/findings.h"
#include "context/gpu/collectives/nccl.h"
#include "frontend/text.h"

/* What a GPU back end has. */
struct inventory {
    bool has_device, has_library, has_ofi;
};

/* Something that is required fails a job only where there is a device. */
static enum state state_without(struct inventory inventory, bool is_required) {
    if (!is_required || !(inventory.has_device || inventory.has_library)) return STATE_ABSENT;
    return inventory.has_device ? STATE_ERROR : STATE_WARNING;
}

static struct inventory examine_library(struct report *report, enum backend backend,
                                        enum nccl_demand demand) {
    const struct nccl *nccl = nccl_of(backend);
    struct network network;
    network_find(backend, &network);
    const struct inventory inventory = {!backend_absence(backend), nccl->library.handle, network.is_ofi};
    if (inventory.has_library)
        add_finding(report, nccl->name, STATE_OK, "%s: version %d.%d.%d%s", nccl->library.text,
                    nccl->version / 10000, nccl->version / 100 % 100, nccl->version % 100,
                    demand == NCCL_NEVER ? ", which CONVOY_NCCL rules out" : "");
    else
        add_finding(report, nccl->name, state_without(inventory, demand >= NCCL_REQUIRED), "%s",
                    nccl->library.text);

    const struct phrase topic = phrase_of("%s plug-in", nccl->name);
    const bool lacks_required = demand == NCCL_REQUIRED_WITH_OFI && !network.is_ofi;
    if (network.has_plug_in && !lacks_required)
        add_finding(report, topic.text, STATE_OK, "%s%s", network.text, network.advice);
    else
        add_finding(report, topic.text, state_without(inventory, lacks_required), "%s%s%s", network.text,
                    lacks_required ? "; CONVOY_NCCL requires the OFI plug-in" : "", network.advice);
    return inventory;
}

static void examine_libfabric(struct report *report, bool is_used) {
    struct library libfabric;
    if (!library_open_file(&libfabric, "libfabric.so.1"))
        add_finding(report, "libfabric", STATE_ABSENT, "%s", libfabric.text);
    else if (is_used)
        add_finding(report, "libfabric", STATE_OK, "%s", libfabric.text);
    else
        add_finding(report, "libfabric", STATE_WARNING,
                    "%s is here, but the OFI plug-in (aws-ofi-nccl) is not, so GPUs on different nodes may "
                    "talk over sockets",
                    libfabric.text);
}

void examine_network(struct report *report, const struct context *context) {
    bool allowed[BACKENDS];
    (void)backends_allowed(allowed); /* the context was made with the same list */
    bool any_has_ofi = false, any_lacks_ofi = false;
    for (enum backend backend = 0; backend < BACKEND_CPU; backend++) {
        if (!allowed[backend]) continue;
        const struct inventory inventory = examine_library(report, backend, context->nccl);
        any_has_ofi |= inventory.has_ofi;
        any_lacks_ofi |= !inventory.has_ofi && inventory.has_device;
    }
    if (allowed[BACKEND_CUDA] || allowed[BACKEND_HIP])
        examine_libfabric(report, any_has_ofi && !any_lacks_ofi);
}
