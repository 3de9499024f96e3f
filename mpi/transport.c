#include "mpi/transport.h"

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NO_MEMORY "there is no memory left for MPI's messages"
#define ENDED_EARLY "MPI_Finalize was called before convoy_ranks_leave"

enum { TAG = 0 };

/* Well below the size at which an MPI stops sending at once, and needs the sender's help to deliver. */
enum { SHORT_BYTES = 2048 };

/* A message that MPI may still be reading or writing, or one to this rank itself. */
struct letter {
    struct letter *next;
    MPI_Request request;
    int from;
    size_t size;
    _Alignas(max_align_t) char bytes[];
};

struct link {
    MPI_Comm callers, own;
    int rank;
    struct letter *sent;
    struct letter *kept;     /* from this rank to itself, the oldest first */
    struct letter *arriving; /* a long one needs its sender's help, so it is received without blocking */
    struct letter *given;    /* out by the last call */
    MPI_Request collective;
    char cause[MPI_MAX_ERROR_STRING + 64];
};

static const char *check(struct link *link, const char *call, int code) {
    if (code == MPI_SUCCESS) return NULL;
    char text[MPI_MAX_ERROR_STRING] = "";
    int length = 0;
    (void)MPI_Error_string(code, text, &length);
    (void)snprintf(link->cause, sizeof link->cause, "%s failed: %s", call, text);
    return link->cause;
}

#define CALL(link, function, ...) check(link, #function, function(__VA_ARGS__))

/* ---- Opening and closing ---- */

static bool mpi_is_running(void) {
    int has_begun = 0, has_ended = 0;
    (void)MPI_Initialized(&has_begun);
    (void)MPI_Finalized(&has_ended);
    return has_begun && !has_ended;
}

static const char *open_link(void *data, int32_t *index, int32_t *count) {
    struct link *link = data;
    if (!link) return NO_MEMORY;
    if (!mpi_is_running()) return "MPI is not running: join after MPI_Init, and before MPI_Finalize";
    if (link->callers == MPI_COMM_NULL) return "communicator is MPI_COMM_NULL";
    int is_between_groups = 0;
    const char *cause = CALL(link, MPI_Comm_test_inter, link->callers, &is_between_groups);
    if (is_between_groups) return "communicator is an intercommunicator, but must hold one group";
    if (!cause) cause = CALL(link, MPI_Comm_dup, link->callers, &link->own);
    if (!cause) cause = CALL(link, MPI_Comm_set_errhandler, link->own, MPI_ERRORS_RETURN);
    if (!cause) cause = CALL(link, MPI_Comm_rank, link->own, &link->rank);
    *index = link->rank;
    return cause ? cause : CALL(link, MPI_Comm_size, link->own, count);
}

/* Frees the letters that have gone. */
static const char *sweep(struct link *link) {
    for (struct letter **place = &link->sent; *place;) {
        struct letter *letter = *place;
        int has_gone = 0;
        const char *cause = CALL(link, MPI_Test, &letter->request, &has_gone, MPI_STATUS_IGNORE);
        if (cause) return cause;
        if (has_gone) {
            *place = letter->next;
            free(letter);
        } else {
            place = &letter->next;
        }
    }
    return NULL;
}

/* Unless all is quiet the communicator is kept, since its successor could be given its stray messages, and so
 * is any memory that MPI may still use. */
static void close_link(void *data, int32_t is_quiet) {
    struct link *link = data;
    if (!link) return;
    if (link->own != MPI_COMM_NULL && mpi_is_running()) {
        while (!sweep(link) && link->sent && is_quiet) continue;
        if (is_quiet) (void)MPI_Comm_free(&link->own);
    }
    for (struct letter *next; link->kept; link->kept = next) {
        next = link->kept->next;
        free(link->kept);
    }
    free(link->given);
    free(link);
}

/* ---- Messages ---- */

static struct letter *new_letter(int from, size_t size) {
    struct letter *letter = malloc(sizeof *letter + size);
    if (letter) *letter = (struct letter){.request = MPI_REQUEST_NULL, .from = from, .size = size};
    return letter;
}

static const char *send_message(void *data, int32_t to, const void *bytes, size_t size) {
    struct link *link = data;
    if (!mpi_is_running()) return ENDED_EARLY;
    if (size > INT_MAX) return "a message is too long for MPI";
    struct letter *letter = new_letter(link->rank, size);
    if (!letter) return NO_MEMORY;
    memcpy(letter->bytes, bytes, size);
    if (to == link->rank) {
        struct letter **end = &link->kept;
        while (*end) end = &(*end)->next;
        *end = letter;
        return NULL;
    }
    letter->next = link->sent;
    link->sent = letter;
    return CALL(link, MPI_Isend, letter->bytes, (int)size, MPI_BYTE, to, TAG, link->own, &letter->request);
}

static const char *begin_arrival(struct link *link) {
    int has_come = 0, size = 0;
    MPI_Status envelope;
    const char *cause = CALL(link, MPI_Iprobe, MPI_ANY_SOURCE, TAG, link->own, &has_come, &envelope);
    if (!cause && has_come) cause = CALL(link, MPI_Get_count, &envelope, MPI_BYTE, &size);
    if (cause || !has_come) return cause;
    struct letter *letter = link->arriving = new_letter(envelope.MPI_SOURCE, (size_t)size);
    if (!letter) return NO_MEMORY;
    return CALL(link, MPI_Irecv, letter->bytes, size, MPI_BYTE, letter->from, TAG, link->own,
                &letter->request);
}

static bool is_sending_long(const struct link *link) {
    const struct letter *letter = link->sent;
    while (letter && letter->size <= SHORT_BYTES) letter = letter->next;
    return letter != NULL;
}

static const char *receive_message(void *data, int32_t *from, const void **bytes, size_t *size) {
    struct link *link = data;
    *from = -1;
    if (!mpi_is_running()) return ENDED_EARLY;
    const char *cause = sweep(link);
    const bool is_own = link->kept && !is_sending_long(link);
    struct letter **next = is_own ? &link->kept : &link->arriving;
    if (!cause && !*next) cause = begin_arrival(link);
    int is_whole = is_own;
    if (!cause && !is_own && *next)
        cause = CALL(link, MPI_Test, &(*next)->request, &is_whole, MPI_STATUS_IGNORE);
    if (cause || !is_whole) return cause;
    free(link->given);
    link->given = *next;
    *next = link->given->next;
    *from = link->given->from;
    *bytes = link->given->bytes;
    *size = link->given->size;
    return NULL;
}

/* ---- Collectives ---- */

static const char *start_sum(void *data, void *values, int32_t count, int32_t dtype) {
    struct link *link = data;
    MPI_Datatype type = dtype == CONVOY_F32 ? MPI_FLOAT : dtype == CONVOY_F64 ? MPI_DOUBLE : MPI_INT32_T;
    return CALL(link, MPI_Iallreduce, MPI_IN_PLACE, values, count, type, MPI_SUM, link->own,
                &link->collective);
}

static const char *start_broadcast(void *data, void *bytes, int32_t count, int32_t root) {
    struct link *link = data;
    return CALL(link, MPI_Ibcast, bytes, count, MPI_BYTE, root, link->own, &link->collective);
}

static const char *test_collective(void *data, int32_t *is_done) {
    struct link *link = data;
    return CALL(link, MPI_Test, &link->collective, is_done, MPI_STATUS_IGNORE);
}

convoy_transport transport_on(MPI_Comm communicator) {
    struct link *link = malloc(sizeof *link);
    if (link) *link = (struct link){communicator, MPI_COMM_NULL, .collective = MPI_REQUEST_NULL};
    return (convoy_transport){.size = sizeof(convoy_transport),
                              .data = link,
                              .open = open_link,
                              .close = close_link,
                              .send = send_message,
                              .receive = receive_message,
                              .start_sum = start_sum,
                              .start_broadcast = start_broadcast,
                              .test = test_collective};
}
