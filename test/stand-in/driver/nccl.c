/* The life of the stand-in's communicators. */
#include "test/stand-in/driver/nccl.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static _Thread_local const char *warning_text = "";

int nccl_refuse(int error, const char *warning) {
    warning_text = warning;
    return refuse(error, "%s", warning);
}

int nccl_defer(struct communicator *communicator, int result) {
    const char *blocking = getenv("NCCL_COMM_BLOCKING");
    if (result || !blocking || strcmp(blocking, "0") != 0) return result;
    communicator->polls_to_wait = 3;
    return ncclInProgress;
}

static int version(int *number) {
    *number = fault_is_planted("nccl-old", "") ? 21605 : 22703;
    return 0;
}

static const char *error_name(int error) {
    switch (error) {
    case DRIVER_FAILED: return "unhandled driver error";
    case SYSTEM_ERROR: return "unhandled system error";
    case INVALID_ARGUMENT: return "invalid argument";
    case INVALID_USAGE: return "invalid usage";
    default: return "remote process exited or there was a network error";
    }
}

static const char *last_warning(void *communicator) {
    (void)communicator;
    return warning_text;
}

/* ---- Across processes ---- */

/* An id is the path of the meeting, a sparse file that the last rank to join removes. */
static int make_id(struct nccl_id *id) {
    *id = (struct nccl_id){P_tmpdir "/convoy-stand-in-nccl-XXXXXX"};
    const int file = mkstemp(id->bytes);
    const bool is_made = file >= 0 && ftruncate(file, sizeof(struct meeting)) == 0;
    if (file >= 0) (void)close(file);
    return is_made ? 0 : nccl_refuse(SYSTEM_ERROR, "there is no room for the ranks to meet");
}

static struct meeting *map_meeting(int file) {
    const int flags = MAP_NORESERVE | (file < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED);
    void *meeting = mmap(NULL, sizeof(struct meeting), PROT_READ | PROT_WRITE, flags, file, 0);
    return meeting == MAP_FAILED ? NULL : meeting;
}

static bool finds_plug_in(void) {
    if (getenv("NCCL_NET_PLUGIN")) return true;
    void *usual = dlopen(FOR_VENDOR("libnccl-net.so", "librccl-net.so"), RTLD_LAZY | RTLD_LOCAL);
    return usual && dlclose(usual) == 0;
}

/* The fault `nccl-network` is a plug-in that loads but does not start. */
static int choose_network(const struct nccl_config *config) {
    if (config && (config->magic != NCCL_CONFIG_MAGIC || config->blocking != NCCL_UNSET))
        return nccl_refuse(INVALID_ARGUMENT, "the configuration was not initialised");
    const char *forced = getenv("NCCL_NET");
    const char *wanted = forced ? forced : config ? config->network : NULL;
    const bool has_plug_in = finds_plug_in() && !fault_is_planted("nccl-network", "");
    const bool takes_sockets = wanted ? strcmp(wanted, "Socket") == 0 : !has_plug_in;
    counters.socket_joins += takes_sockets;
    return takes_sockets || has_plug_in ? 0 : nccl_refuse(INVALID_USAGE, "no network of that name started");
}

/* Each process has a machine of its own, so ranks may have devices of the same number. */
static int take_seat(struct meeting *meeting, const struct nccl_id *id, int rank, int ranks) {
    if (atomic_exchange(&meeting->seats[rank].is_taken, true))
        return nccl_refuse(INVALID_USAGE, "two processes claim one rank");
    if (++meeting->joined == ranks) (void)unlink(id->bytes);
    for (int naps = 0; meeting->joined < ranks;)
        if (!call_nap(&naps)) return nccl_refuse(REMOTE_ERROR, "a rank never joined");
    return 0;
}

static int create(struct communicator communicator, void **handle) {
    struct communicator *made = *handle = malloc(sizeof *made);
    if (!made) return SYSTEM_ERROR;
    *made = communicator;
    counters.live_communicators++;
    return 0;
}

static int join(void **handle, int ranks, struct nccl_id id, int rank, struct nccl_config *config) {
    if (call_begin(NEEDS_DEVICE)) return call_end(DRIVER_FAILED);
    if (rank < 0 || rank >= ranks || ranks > MOST_RANKS)
        return call_end(nccl_refuse(INVALID_ARGUMENT, "the rank or the number of ranks is out of range"));
    id.bytes[sizeof id.bytes - 1] = '\0';
    const int file = open(id.bytes, O_RDWR | O_CLOEXEC);
    struct meeting *meeting = file < 0 ? NULL : map_meeting(file);
    if (file >= 0) (void)close(file);
    if (!meeting) return call_end(nccl_refuse(SYSTEM_ERROR, "the id is unknown, or has been used"));
    int error = take_seat(meeting, &id, rank, ranks);
    if (!error) error = choose_network(config);
    if (!error && fault_is_planted("nccl-start", "")) error = nccl_refuse(SYSTEM_ERROR, "a planted fault");
    if (!error)
        error = create((struct communicator){meeting, false, rank, ranks, .device = thread_device()}, handle);
    if (error) (void)munmap(meeting, sizeof *meeting);
    return call_end(error ? error : nccl_defer(*handle, 0));
}

/* ---- Within a process ---- */

static int link_all(void **handles, int count, const int *indices) {
    if (call_begin(NEEDS_DRIVER)) return call_end(DRIVER_FAILED);
    unsigned seen = 0;
    for (int i = 0; i < count; i++) {
        if (!model_of(indices[i]) || (seen >> indices[i] & 1))
            return call_end(nccl_refuse(INVALID_USAGE, "a device is unknown, or is given twice"));
        seen |= 1U << indices[i];
    }
    if (count < 1) return call_end(INVALID_ARGUMENT);
    if (fault_is_planted("nccl-start", "")) return call_end(nccl_refuse(SYSTEM_ERROR, "a planted fault"));
    struct meeting *meeting = map_meeting(-1);
    int error = meeting ? 0 : SYSTEM_ERROR;
    for (int i = 0; i < count && !error; i++) {
        error = create((struct communicator){meeting, true, i, count, .device = indices[i]}, &handles[i]);
        meeting->joined += !error;
    }
    int result = error;
    for (int i = 0; i < count && !error; i++) result = nccl_defer(handles[i], 0);
    return call_end(result);
}

/* ---- The end ---- */

static int end(struct communicator *communicator, bool aborts) {
    (void)call_begin_final(NEEDS_DRIVER);
    communicator->is_aborted = aborts;
    for (int naps = 0; !run_to_ticket(communicator->last_ticket);)
        if (!call_nap(&naps)) devices[communicator->device].fault = ERROR_LAUNCH_FAILED;
    if (!communicator->is_linked || --communicator->meeting->joined == 0)
        (void)munmap(communicator->meeting, sizeof *communicator->meeting);
    free(communicator);
    counters.live_communicators--;
    return call_end(0);
}

static int leave(void *communicator) { return end(communicator, false); }

static int abandon(void *communicator) { return end(communicator, true); }

static int network_fault(void *handle, int *fault) {
    struct communicator *communicator = handle;
    *fault = ncclInProgress;
    if (communicator->polls_to_wait > 0 && --communicator->polls_to_wait > 0) return 0;
    *fault = fault_is_planted("nccl-lost", "") ? nccl_refuse(REMOTE_ERROR, "a planted fault") : 0;
    return 0;
}

EXPORT_NCCL(version, ncclGetVersion)
EXPORT_NCCL(error_name, ncclGetErrorString)
EXPORT_NCCL(last_warning, ncclGetLastError)
EXPORT_NCCL(make_id, ncclGetUniqueId)
EXPORT_NCCL(join, ncclCommInitRankConfig)
EXPORT_NCCL(link_all, ncclCommInitAll)
EXPORT_NCCL(leave, ncclCommDestroy)
EXPORT_NCCL(abandon, ncclCommAbort)
EXPORT_NCCL(network_fault, ncclCommGetAsyncError)
