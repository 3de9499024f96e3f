#include "onnxruntime/provider.h"

#include <stdlib.h>

#include "onnx/regions.h"
#include "onnxruntime/reader.h"
#include "onnxruntime/region.h"

struct provider {
    struct ort_ep ep;
    struct session session;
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
    const struct ort_fusion_options options = {ORT_VERSION, .drop_constant_initializers = true};
    ort_status *status = model->is_exhausted ? out_of_memory() : NULL;
    for (int region = 1; region <= model->region_count && !status; region++) {
        size_t count = 0;
        for (int n = 0; n < model->node_count; n++)
            if (model->nodes[n].region == region) members[count++] = nodes[n];
        status = ort.EpGraphSupportInfo_AddNodesToFuse(support, members, count, &options);
    }
    return status;
}

static ort_status *get_capability(struct ort_ep *ep, const struct ort_graph *graph,
                                  struct ort_support *support) {
    struct session *session = session_of(ep);
    const struct ort_node *parent = NULL;
    ort_status *status = ort.Graph_GetParentNode(graph, &parent);
    if (status) return status;
    struct onnx_model model = {0};
    struct reader reader = {.model = &model};
    const struct ort_node **nodes = read_graph(&reader, graph);
    status = reader.status;
    if (!status) {
        for (int n = 0; parent && n < model.node_count; n++) /* a claim there fails in ONNX Runtime 1.23 */
            model.nodes[n].reason = "it is in a branch or a loop";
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
    struct provider *provider = malloc(sizeof *provider);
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
