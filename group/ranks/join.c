#include "group/ranks/join.h"

#include <math.h>

#include "base/environment.h"
#include "base/memory.h"
#include "base/text/quantity.h"
#include "group/ranks/coordinator.h"
#include "group/ranks/heartbeat.h"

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

/* ---- Agreeing ---- */

/* Makes one rank's failure every rank's, so that none goes on to wait for it, and lists those that lack NCCL.
 * A sum gathers both lists, since each flag is set by one rank alone. */
static convoy_status share_status(struct ranks *ranks, convoy_status own, bool has_nccl,
                                  struct cause *lacking) {
    const struct cause error = cause_of_error();
    const size_t words = (size_t)ranks->count; /* enough for two flags of each rank */
    bool *has_failed = memory_allocate(words, sizeof(int32_t));
    if (!has_failed) return CONVOY_OUT_OF_MEMORY;
    bool *lacks_nccl = has_failed + ranks->count;
    has_failed[ranks->rank] = own != CONVOY_OK;
    lacks_nccl[ranks->rank] = !has_nccl;
    const convoy_status status = ranks_exchange(ranks, JOIN_NAME, OPERATION_SUM, has_failed, words);
    const struct cause failed = rank_list(has_failed, ranks->count);
    *lacking = rank_list(lacks_nccl, ranks->count);
    memory_free(has_failed);
    if (own != CONVOY_OK) return FAIL(own, "%s", error.text);
    if (status != CONVOY_OK || !failed.text[0]) return status;
    return FAIL(CONVOY_DEVICE_FAILURE, "%s could not join; the error there says why", failed.text);
}

/* Shares the outcome of a step in NCCL's start. A rank that does not require NCCL is only listed as lacking
 * it. */
static convoy_status share_nccl_status(struct ranks *ranks, convoy_status own, struct cause *lacking) {
    const bool does_without = own == CONVOY_DEVICE_FAILURE && ranks->context->nccl == NCCL_IF_FOUND;
    if (does_without) log_message(&ranks->context->log, CONVOY_LOG_WARNING, "%s", error_text());
    return share_status(ranks, does_without ? CONVOY_OK : own, !does_without, lacking);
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
    struct cause lacking;
    status = share_status(ranks, status, has_nccl, &lacking);
    if (status == CONVOY_OK && !lacking.text[0]) status = join_nccl(ranks, &lacking);
    if (status != CONVOY_OK || !lacking.text[0]) return status;
    return share_status(ranks, has_nccl ? do_without_nccl(ranks, lacking.text) : CONVOY_OK, has_nccl,
                        &lacking);
}

/* ---- The whole ---- */

static void destroy(struct ranks *ranks, bool is_quiet) {
    transfer_close(&ranks->transfer);
    ranks->transport.close(ranks->transport.data, is_quiet);
    negotiations_free(ranks->negotiations);
    memory_free(ranks->requests.bytes);
    memory_free(ranks->outgoing.bytes);
    for (int rank = 0; ranks->peers && rank < ranks->count; rank++) memory_free(ranks->peers[rank].awaited);
    memory_free(ranks->peers);
    memory_free(ranks->is_missing);
    (void)pthread_mutex_destroy(&ranks->lock);
}

static convoy_status prepare(struct ranks *ranks) {
    const char *cause = ranks->transport.open(ranks->transport.data, &ranks->rank, &ranks->count);
    if (cause) return FAIL(CONVOY_INVALID, "%s", cause);
    if (ranks->rank < 0 || ranks->rank >= ranks->count)
        return FAIL(CONVOY_INVALID, "transport.open gave rank %d of %d", ranks->rank, ranks->count);
    ranks->transfer = (struct transfer){ranks->context, &ranks->transport, .rank = ranks->rank};
    ranks->beat_seconds = fmin(ranks->stall_seconds, ranks->timeout_seconds) / BEATS_PER_LIMIT;
    ranks->last_beat_heard = ranks->last_beat_sent = -INFINITY;
    ranks->peers = memory_allocate((size_t)ranks->count, sizeof *ranks->peers);
    ranks->is_missing = memory_allocate((size_t)ranks->count, sizeof *ranks->is_missing);
    return ranks->peers && ranks->is_missing ? CONVOY_OK : CONVOY_OUT_OF_MEMORY;
}

/* `own` is this rank's status so far. */
static convoy_status meet(const struct context *context, const convoy_transport *transport,
                          const convoy_ranks_options *options, convoy_status own, struct ranks *ranks) {
    *ranks = (struct ranks){context, *transport, .stall_seconds = DEFAULT_STALL_SECONDS,
                            .timeout_seconds = DEFAULT_TIMEOUT_SECONDS};
    (void)pthread_mutex_init(&ranks->lock, NULL);
    if (own == CONVOY_OK)
        own = read_limit(options->stall_seconds, "options.stall_seconds", VARIABLE_STALL_SECONDS,
                         &ranks->stall_seconds);
    if (own == CONVOY_OK)
        own = read_limit(options->timeout_seconds, "options.timeout_seconds", VARIABLE_TIMEOUT_SECONDS,
                         &ranks->timeout_seconds);
    convoy_status status = prepare(ranks);
    if (status != CONVOY_OK) {
        destroy(ranks, false);
        return status;
    }
    status = agree(ranks, own);
    if (status == CONVOY_OK) return CONVOY_OK;
    const struct cause error = cause_of_error();
    (void)ranks_leave(ranks);
    return FAIL(status, "%s", error.text);
}

convoy_status ranks_join(const struct context *context, const convoy_transport *transport,
                         const convoy_ranks_options *options, struct ranks *ranks) {
    return meet(context, transport, options, CONVOY_OK, ranks);
}

convoy_status ranks_decline(const convoy_transport *transport, convoy_status failure) {
    const struct context bare = {.log.level = CONVOY_LOG_WARNING};
    struct ranks ranks;
    return meet(&bare, transport, &(convoy_ranks_options){0}, failure, &ranks);
}

convoy_status ranks_leave(struct ranks *ranks) {
    const convoy_status status = ranks_take_leave(ranks);
    destroy(ranks, status == CONVOY_OK);
    return status;
}
