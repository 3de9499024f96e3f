/* What ranks tell each other. A message is a header and then any number of entries of one kind, in the byte
 * order that all the ranks share.
 *
 * Each rank sends a request for each operation to the coordinator. Once all have asked for a name, that sends
 * them a verdict, and so every rank carries out the same operations in the same order. */
#ifndef CONVOY_GROUP_RANKS_MESSAGE_H
#define CONVOY_GROUP_RANKS_MESSAGE_H

#include <convoy_ranks.h>
#include <stdbool.h>

enum { COORDINATOR = 0, NAME_CAPACITY = 128, CAUSE_CAPACITY = 384 };

/* Rises whenever a struct in this file changes, or who gets which message, or the steps of joining. */
enum { PROTOCOL = 4 };

enum message_kind {
    MESSAGE_REQUESTS, /* struct submission */
    MESSAGE_VERDICTS, /* struct verdict */
    MESSAGE_WAITING,  /* struct operation_name: all that a stalled rank waits for */
    MESSAGE_FAILURE,  /* struct cause: the sender has given up, so no operation can finish any more */
    MESSAGE_FAREWELL, /* no entries; only verdicts or a failure may follow */
    MESSAGE_KINDS
};

struct header {
    int32_t protocol, kind;
};

struct operation_name {
    char text[NAME_CAPACITY];
};

struct cause {
    char text[CAUSE_CAPACITY];
};

enum operation_kind { OPERATION_SUM, OPERATION_BROADCAST, OPERATION_BARRIER };

struct submission {
    struct operation_name name;
    int64_t count;
    int32_t kind, dtype, root;
    uint16_t on_device;
    uint8_t is_duplicate; /* of an operation that the sender has asked for; it asks for no second */
    uint8_t is_forfeit;   /* the sender cannot take part, gets no verdict, and may ask for the name again */
};

struct verdict {
    struct operation_name name;
    struct cause refusal; /* empty if the operation goes ahead */
    int64_t all_on_device;
};

/* A message being put together. Start from zeros. */
struct outbox {
    char *bytes;
    size_t size, capacity;
};

/* Begins an empty outbox's message, and appends an entry unless its size is 0. */
convoy_status outbox_add(struct outbox *outbox, enum message_kind kind, const void *entry, size_t size);

/* Leaves the outbox as it is, and sends nothing if it is empty. */
convoy_status outbox_send(const struct outbox *outbox, const convoy_transport *transport, int to);

struct message {
    int from; /* -1 if none has come */
    enum message_kind kind;
    const void *entries; /* until the next call */
    size_t size;         /* of them all, in bytes */
};

convoy_status message_receive(const convoy_transport *transport, struct message *message);

/* A copy of the error text. */
struct cause cause_of_error(void);

/* Turns what a transport's function returned into a status. */
convoy_status transport_check(const char *cause);

#endif
