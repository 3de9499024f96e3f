#include "onnxruntime/provider.h"

#include <stdlib.h>

#include "onnx/bytes.h"
#include "onnx/regions.h"
#include "onnxruntime/reader.h"
#include "onnxruntime/region.h"

struct provider {
    struct ort_ep ep;
    struct session session;
    bool has_compiled;
};

static struct session *session_of(struct ort_ep *ep) { return &((struct provider *)ep)->session; }

/* ---- Claiming ---- */

static void log_cut(const struct session *session, const struct onnx_model *model) {
    int taken = 0;
    for (const struct onnx_node *node = model->nodes; node < model->nodes + model->node_count; node++) {
        const char *name = *node->name || !onnx_output(node, 0) ? node->name : node->outputs[0]->name;
        taken += node->region != 0;
        if (node->region)
            session_log(session, CONVOY_LOG_INFO, "%s \"%s\" is taken, in region %d", node->type, name,
                        node->region);
        else
            session_log(session, CONVOY_LOG_INFO, "%s \"%s\" is left: %s", node->type, name, node->reason);
    }
    session_log(session, CONVOY_LOG_INFO, "%d of %d nodes are taken, in %d region%s", taken,
                model->node_count, model->region_count, model->region_count == 1 ? "" : "s");
}

static ort_status *claim_regions(struct onnx_model *model, const struct ort_node **nodes,
                                 struct ort_support *support) {
    const struct ort_node **members =
        onnx_allocate(model, (size_t)model->node_count, sizeof(struct ort_node *));
    const struct ort_fusion_options options = {ORT_VERSION, .drop_constant_initializers = false};
    ort_status *status = model->is_exhausted ? out_of_memory() : NULL;
    for (int region = 1; region <= model->region_count && !status; region++) {
        size_t count = 0;
        for (int n = 0; n < model->node_count; n++)
            if (model->nodes[n].region == region) members[count++] = nodes[n];
        status = ort.EpGraphSupportInfo_AddNodesToFuse(support, members, count, &options);
    }
    return status;
}

/* An early runtime numbers the regions of each graph from 0, and then finds their names taken. It shows
 * branches and loops first, and does not tell which graph is the main one. */
static const char *refusal_of(const struct provider *provider, const struct reader *reader) {
    if (!runtime_is_before("1.24.4") || !(reader->is_nested || provider->has_compiled)) return NULL;
    return "this version of ONNX Runtime lets a provider into only one graph, and not its branches or loops "
           "too";
}

static ort_status *get_capability(struct ort_ep *ep, const struct ort_graph *graph,
                                  struct ort_support *support) {
    struct session *session = session_of(ep);
    struct onnx_model model = {0};
    struct reader reader = {.model = &model};
    const struct ort_node **nodes = read_graph(&reader, graph);
    const char *refusal = refusal_of((struct provider *)ep, &reader);
    ort_status *status = reader.status;
    if (!status) {
        for (int n = 0; refusal && n < model.node_count; n++) model.nodes[n].reason = refusal;
        onnx_leave_bytes(&model, (enum convoy_switch)session->settings.quantized);
        onnx_cut_regions(session->context, &model);
        status = claim_regions(&model, nodes, support);
    }
    if (!status) log_cut(session, &model);
    onnx_model_close(&model);
    return status;
}

/* ---- Compiling ---- */

static void release_regions(struct ort_ep *ep, struct ort_compute_info **infos, size_t count) {
    (void)ep;
    for (size_t i = 0; i < count; i++) {
        region_destroy(infos[i]);
        infos[i] = NULL;
    }
}

static ort_status *compile(struct ort_ep *ep, const struct ort_graph **graphs, const struct ort_node **fused,
                           size_t count, struct ort_compute_info **infos, struct ort_node **context_nodes) {
    (void)context_nodes;
    ((struct provider *)ep)->has_compiled = true;
    for (size_t i = 0; i < count; i++) {
        ort_status *status = region_create(session_of(ep), graphs[i], fused[i], &infos[i]);
        if (!status) continue;
        release_regions(ep, infos, i + 1);
        return status;
    }
    return NULL;
}

/* ---- Its life ---- */

static const char *get_name(const struct ort_ep *ep) {
    (void)ep;
    return PROVIDER_NAME;
}

ort_status *provider_create(const struct ort_options *options, const struct ort_logger *logger,
                            struct ort_ep **ep) {
    struct provider *provider = calloc(1, sizeof *provider);
    if (!provider) return out_of_memory();
    provider->ep = (struct ort_ep){ORT_VERSION, get_name, get_capability, compile,
                                   .ReleaseNodeComputeInfos = release_regions};
    ort_status *status = session_open(options, logger, &provider->session);
    if (status) provider_destroy(&provider->ep);
    *ep = status ? NULL : &provider->ep;
    return status;
}

void provider_destroy(struct ort_ep *ep) {
    session_close(session_of(ep));
    free(ep);
}
