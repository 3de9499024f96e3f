#include "group/ranks/join.h"

#include <math.h>
#include <stdio.h>

#include "base/environment.h"
#include "base/memory.h"
#include "base/text/quantity.h"
#include "group/ranks/progress.h"

#define DEFAULT_STALL_SECONDS 60.0
#define DEFAULT_TIMEOUT_SECONDS 1800.0

/* Heartbeats within the shorter limit. */
#define BEATS_PER_LIMIT 4

#define JOIN_NAME "convoy_ranks_join"

/* The option unless that is 0, or else the variable, in seconds or with a unit. Leaves `seconds` as it is if
 * neither is set, or after a failure. */
static convoy_status read_limit(double option, const char *option_name, enum variable variable,
                                double *seconds) {
    const char *text = option == 0 ? variable_value(variable) : NULL;
    if (option == 0 && !text) return CONVOY_OK;
    double value = option;
    const char *source = text ? variable_name(variable) : option_name;
    const convoy_status status = text ? duration_parse(source, text, &value) : CONVOY_OK;
    if (status != CONVOY_OK) return status;
    if (!(value > 0)) return FAIL(CONVOY_INVALID, "%s is %g, but must be more than 0", source, value);
    *seconds = value;
    return CONVOY_OK;
}

static convoy_status read_limits(const convoy_ranks_options *options, struct ranks *ranks) {
    const convoy_status status = read_limit(options->stall_seconds, "options.stall_seconds",
                                            VARIABLE_STALL_SECONDS, &ranks->stall_seconds);
    if (status != CONVOY_OK) return status;
    return read_limit(options->timeout_seconds, "options.timeout_seconds", VARIABLE_TIMEOUT_SECONDS,
                      &ranks->timeout_seconds);
}

/* ---- Agreeing ---- */

/* Sets is_missing for the ranks that do not have what this one says whether it has, and lists them. */
static convoy_status list_lacking(struct ranks *ranks, bool has, struct cause *list) {
    int32_t *lacks = memory_allocate((size_t)ranks->count, sizeof *lacks);
    if (!lacks) return CONVOY_OUT_OF_MEMORY;
    lacks[ranks->rank] = !has;
    const convoy_status status = ranks_exchange(ranks, JOIN_NAME, OPERATION_SUM, lacks, (size_t)ranks->count);
    for (int rank = 0; rank < ranks->count; rank++) ranks->is_missing[rank] = lacks[rank];
    *list = rank_list(ranks->is_missing, ranks->count);
    memory_free(lacks);
    return status;
}

/* Makes one rank's failure every rank's, so that none goes on to wait for it. */
static convoy_status share_status(struct ranks *ranks, convoy_status own) {
    struct cause error, failed;
    (void)snprintf(error.text, sizeof error.text, "%s", error_text());
    const convoy_status status = list_lacking(ranks, own == CONVOY_OK, &failed);
    if (own != CONVOY_OK) return FAIL(own, "%s", error.text);
    if (status != CONVOY_OK || !failed.text[0]) return status;
    return FAIL(CONVOY_DEVICE_FAILURE, "%s could not join; the error there says why", failed.text);
}

/* Shares the outcome of a step in NCCL's start. A rank that does not require NCCL is only listed as lacking
 * it. */
static convoy_status share_nccl_status(struct ranks *ranks, convoy_status own, struct cause *lacking) {
    const bool does_without = own == CONVOY_DEVICE_FAILURE && ranks->context->nccl == NCCL_IF_FOUND;
    if (does_without) log_message(&ranks->context->log, CONVOY_LOG_WARNING, "%s", error_text());
    const convoy_status status = share_status(ranks, does_without ? CONVOY_OK : own);
    return status == CONVOY_OK ? list_lacking(ranks, !does_without, lacking) : status;
}

static convoy_status join_nccl(struct ranks *ranks, struct cause *lacking) {
    struct nccl_id id = {0};
    convoy_status status = ranks->rank == 0 ? communicator_make_id(ranks->context, &id) : CONVOY_OK;
    status = share_nccl_status(ranks, status, lacking);
    if (status != CONVOY_OK || lacking->text[0]) return status;
    status = ranks_exchange(ranks, JOIN_NAME, OPERATION_BROADCAST, &id, sizeof id / sizeof(int32_t));
    if (status != CONVOY_OK) return status;
    status = communicator_join(ranks->context, &id, ranks->rank, ranks->count, &ranks->transfer.communicator);
    status = share_nccl_status(ranks, status, lacking);
    if (status != CONVOY_OK || lacking->text[0]) transfer_abort(&ranks->transfer);
    return status;
}

static convoy_status do_without_nccl(const struct ranks *ranks, const char *lacking) {
    if (ranks->context->nccl != NCCL_IF_FOUND)
        return FAIL(CONVOY_UNSUPPORTED, "%s requires NCCL, but %s cannot use it",
                    variable_name(VARIABLE_NCCL), lacking);
    log_message(&ranks->context->log, CONVOY_LOG_WARNING,
                "data on GPUs will go through the host, since %s cannot use NCCL", lacking);
    return CONVOY_OK;
}

/* `status` is this rank's so far. */
static convoy_status agree(struct ranks *ranks, convoy_status status) {
    bool has_nccl = false;
    if (status == CONVOY_OK) status = nccl_decide(ranks->context, NCCL_ACROSS_PROCESSES, &has_nccl);
    status = share_status(ranks, status);
    struct cause lacking;
    if (status == CONVOY_OK) status = list_lacking(ranks, has_nccl, &lacking);
    if (status == CONVOY_OK && !lacking.text[0]) status = join_nccl(ranks, &lacking);
    if (status != CONVOY_OK || !lacking.text[0]) return status;
    return share_status(ranks, has_nccl ? do_without_nccl(ranks, lacking.text) : CONVOY_OK);
}

/* ---- The whole ---- */

static void destroy(struct ranks *ranks, bool is_quiet) {
    transfer_close(&ranks->transfer);
    ranks->transport.close(ranks->transport.data, is_quiet);
    heartbeat_close(&ranks->heartbeat);
    coordinator_destroy(&ranks->coordinator);
    memory_free(ranks->requests.bytes);
    memory_free(ranks->outgoing.bytes);
    memory_free(ranks->has_left);
    memory_free(ranks->is_missing);
    memory_free(ranks->is_owed);
    (void)pthread_mutex_destroy(&ranks->lock);
}

static convoy_status prepare(struct ranks *ranks) {
    const char *cause = ranks->transport.open(ranks->transport.data, &ranks->rank, &ranks->count);
    if (cause) return FAIL(CONVOY_INVALID, "%s", cause);
    if (ranks->rank < 0 || ranks->rank >= ranks->count)
        return FAIL(CONVOY_INVALID, "transport.open gave rank %d of %d", ranks->rank, ranks->count);
    ranks->coordinator.ranks = ranks->count;
    ranks->transfer = (struct transfer){ranks->context, &ranks->transport, .rank = ranks->rank};
    ranks->has_left = memory_allocate((size_t)ranks->count, sizeof *ranks->has_left);
    ranks->is_missing = memory_allocate((size_t)ranks->count, sizeof *ranks->is_missing);
    ranks->is_owed = memory_allocate((size_t)ranks->count, sizeof *ranks->is_owed);
    if (!ranks->has_left || !ranks->is_missing || !ranks->is_owed) return CONVOY_OUT_OF_MEMORY;
    return heartbeat_open(&ranks->heartbeat, ranks->rank, ranks->count,
                          fmin(ranks->stall_seconds, ranks->timeout_seconds) / BEATS_PER_LIMIT);
}

static void initialize(const struct context *context, const convoy_transport *transport,
                       struct ranks *ranks) {
    *ranks = (struct ranks){context, *transport, .stall_seconds = DEFAULT_STALL_SECONDS,
                            .timeout_seconds = DEFAULT_TIMEOUT_SECONDS};
    (void)pthread_mutex_init(&ranks->lock, NULL);
}

/* `own` is this rank's status so far. */
static convoy_status meet(struct ranks *ranks, convoy_status own) {
    convoy_status status = prepare(ranks);
    if (status != CONVOY_OK) {
        destroy(ranks, false);
        return status;
    }
    status = agree(ranks, own);
    if (status == CONVOY_OK) return CONVOY_OK;
    struct cause error;
    (void)snprintf(error.text, sizeof error.text, "%s", error_text());
    (void)ranks_leave(ranks);
    return FAIL(status, "%s", error.text);
}

convoy_status ranks_join(const struct context *context, const convoy_transport *transport,
                         const convoy_ranks_options *options, struct ranks *ranks) {
    initialize(context, transport, ranks);
    return meet(ranks, read_limits(options, ranks));
}

convoy_status ranks_decline(const convoy_transport *transport, convoy_status failure) {
    const struct context bare = {.log.level = CONVOY_LOG_WARNING};
    struct ranks ranks;
    initialize(&bare, transport, &ranks);
    return meet(&ranks, failure);
}

convoy_status ranks_leave(struct ranks *ranks) {
    const convoy_status status = ranks_take_leave(ranks);
    destroy(ranks, status == CONVOY_OK);
    return status;
}
