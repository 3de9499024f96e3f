#include "cli/tune/network.h"

#include <dlfcn.h>
#include <limits.h>
#include <math.h>
#include <unistd.h>

#include "api/handles.h"
#include "base/arithmetic.h"
#include "base/clock.h"
#include "base/memory.h"
#include "cli/command.h"
#include "cli/describe.h"
#include "cli/terminal.h"
#include "find/records/scope.h"
#include "group/ranks/join.h"

/* An assistant answers within a tick, whatever its worker is doing. */
#define GOODBYE_SECONDS 10.0

/* ---- Loading MPI ---- */

/* The module lies beside the program in a build, and under the libraries once installed. */
static convoy_status find_module(struct phrase *path) {
    static const char *const folders[] = {".", MPI_MODULE_FOLDER};
    char program[PATH_MAX] = "";
    const char *slash =
        readlink("/proc/self/exe", program, sizeof program - 1) > 0 ? strrchr(program, '/') : NULL;
    for (size_t i = 0; i < COUNT_OF(folders) && slash; i++) {
        *path = (struct phrase){""};
        phrase_append(path, "%.*s/%s/convoy-tune-mpi.so", (int)(slash - program), program, folders[i]);
        if (access(path->text, F_OK) == 0) return CONVOY_OK;
    }
    return FAIL(CONVOY_UNSUPPORTED,
                "--mpi needs convoy-tune-mpi.so, which is built only where CMake finds MPI");
}

static convoy_status load_module(struct network *network) {
    struct phrase path;
    const convoy_status status = find_module(&path);
    if (status != CONVOY_OK) return status;
    /* Open MPI's own plug-ins may look for its symbols among the global ones. */
    void *module = dlopen(path.text, RTLD_NOW | RTLD_GLOBAL);
    network->module = module ? dlsym(module, MPI_MODULE_SYMBOL) : NULL;
    return network->module ? CONVOY_OK : FAIL(CONVOY_UNSUPPORTED, "--mpi could not load MPI: %s", dlerror());
}

convoy_status network_open(struct network *network) {
    *network = (struct network){.stall_seconds = DEFAULT_STALL_SECONDS};
    convoy_status status = ranks_read_limit(0, "", VARIABLE_STALL_SECONDS, &network->stall_seconds);
    if (status == CONVOY_OK) status = load_module(network);
    if (status == CONVOY_OK) status = transport_check(network->module->start(&network->transport));
    if (status != CONVOY_OK) return status;
    return transport_check(network->transport.open(network->transport.data, &network->rank, &network->count));
}

/* ---- Ending ---- */

static _Noreturn void end_job(const struct network *network) {
    terminal_error("rank %d: %s", network->rank, error_text());
    (void)terminal_flush();
    network->module->abort(EXIT_FAILED);
    _exit(EXIT_FAILED);
}

static void dismiss_assistants(struct network *network) {
    bool *is_silent = memory_allocate((size_t)network->count, sizeof *is_silent);
    if (!is_silent) end_job(network);
    for (int rank = 1; rank < network->count; rank++) {
        network_send(network, rank, &(struct parcel){.kind = PARCEL_GOODBYE});
        is_silent[rank] = true;
    }
    const double deadline = clock_seconds() + fmin(GOODBYE_SECONDS, network->stall_seconds);
    for (int silent = network->count - 1; silent > 0;) {
        struct parcel parcel = network_receive(network);
        records_free(&parcel.records);
        if (parcel.kind == PARCEL_GOODBYE) is_silent[parcel.from] = false;
        silent -= parcel.kind == PARCEL_GOODBYE;
        if (parcel.kind != PARCEL_NONE) continue;
        network_pause();
        if (clock_seconds() < deadline) continue;
        error_set("ending the job, since there is no answer from %s",
                  roll_list(is_silent, network->count).text);
        end_job(network);
    }
    memory_free(is_silent);
}

void network_close(struct network *network) {
    if (network->rank == 0)
        dismiss_assistants(network);
    else
        network_send(network, 0, &(struct parcel){.kind = PARCEL_GOODBYE});
    network->transport.close(network->transport.data, true);
    network->module->finish();
}

/* ---- Parcels ---- */

struct identity identity_of(const convoy_context *context) {
    struct identity identity = {""};
    (void)snprintf(identity.text, sizeof identity.text, "Convoy %s on %.400s", convoy_version(),
                   describe_device_key(device_key_of(&context->context)).text);
    return identity;
}

/* On the wire each record follows the parcel, with its rows and then its offer, padded for the next. */
static size_t offer_bytes(const char *offered) {
    return (strlen(offered) / _Alignof(struct record) + 1) * _Alignof(struct record);
}

void network_send(struct network *network, int to, const struct parcel *parcel) {
    const struct records *records = &parcel->records;
    size_t size = sizeof *parcel;
    for (size_t i = 0; i < records->count; i++)
        size += sizeof(struct record) + records->items[i].row_count * sizeof(struct row) +
                offer_bytes(records->items[i].offered);
    char *bytes = memory_allocate(size, 1);
    if (!bytes) end_job(network);
    char *end = mempcpy(bytes, parcel, sizeof *parcel);
    for (size_t i = 0; i < records->count; i++) {
        const struct record *record = &records->items[i];
        end = mempcpy(mempcpy(end, record, sizeof *record), record->rows,
                      record->row_count * sizeof(struct row));
        memcpy(end, record->offered, strlen(record->offered) + 1);
        end += offer_bytes(record->offered);
    }
    if (transport_check(network->transport.send(network->transport.data, to, bytes, size)) != CONVOY_OK)
        end_job(network);
    memory_free(bytes);
}

struct parcel network_receive(struct network *network) {
    int32_t from = -1;
    const void *bytes = NULL;
    size_t size = 0;
    if (transport_check(network->transport.receive(network->transport.data, &from, &bytes, &size)) !=
        CONVOY_OK)
        end_job(network);
    if (from < 0) return (struct parcel){.kind = PARCEL_NONE};
    struct parcel parcel = {0};
    if (size >= sizeof parcel) memcpy(&parcel, bytes, sizeof parcel);
    if (parcel.kind == PARCEL_NONE || (parcel.kind == PARCEL_HELLO && size != sizeof parcel)) {
        error_set("rank %d runs another version of Convoy", from);
        end_job(network);
    }
    const size_t count = parcel.records.count;
    parcel.from = from;
    parcel.records = (struct records){0};
    const char *next = (const char *)bytes + sizeof parcel;
    for (size_t i = 0; i < count; i++) {
        struct record record = *(const struct record *)next;
        record.rows = (struct row *)(next + sizeof record);
        record.offered = (char *)(record.rows + record.row_count);
        if (records_append(&parcel.records, &record) != CONVOY_OK) end_job(network);
        next = record.offered + offer_bytes(record.offered);
    }
    return parcel;
}

void network_pause(void) { (void)nanosleep(&(struct timespec){.tv_nsec = 2000000}, NULL); }
