#include "group/ranks/message.h"

#include <stdio.h>
#include <string.h>

#include "base/memory.h"

struct cause cause_of_error(void) {
    struct cause cause;
    (void)snprintf(cause.text, sizeof cause.text, "%s", error_text());
    return cause;
}

convoy_status transport_check(const char *cause) {
    return cause ? FAIL(CONVOY_DEVICE_FAILURE, "%s", cause) : CONVOY_OK;
}

convoy_status outbox_add(struct outbox *outbox, enum message_kind kind, const void *entry, size_t size) {
    const struct header header = {PROTOCOL, kind};
    const size_t start = outbox->size ? outbox->size : sizeof header;
    if (start + size > outbox->capacity) {
        char *bytes = memory_resize(outbox->bytes, 2, start + size);
        if (!bytes) return CONVOY_OUT_OF_MEMORY;
        outbox->bytes = bytes;
        outbox->capacity = 2 * (start + size);
    }
    memcpy(outbox->bytes, &header, sizeof header);
    if (size > 0) memcpy(outbox->bytes + start, entry, size);
    outbox->size = start + size;
    return CONVOY_OK;
}

convoy_status outbox_send(const struct outbox *outbox, const convoy_transport *transport, int to) {
    if (outbox->size == 0) return CONVOY_OK;
    return transport_check(transport->send(transport->data, to, outbox->bytes, outbox->size));
}

convoy_status message_receive(const convoy_transport *transport, struct message *message) {
    int32_t from = -1;
    const void *bytes = NULL;
    size_t size = 0;
    const convoy_status status = transport_check(transport->receive(transport->data, &from, &bytes, &size));
    *message = (struct message){.from = -1};
    if (status != CONVOY_OK || from < 0) return status;

    const struct header *header = bytes;
    if (size < sizeof *header || header->protocol != PROTOCOL || header->kind < 0 ||
        header->kind >= MESSAGE_KINDS)
        return FAIL(CONVOY_DEVICE_FAILURE, "rank %d runs another version of Convoy", from);
    *message = (struct message){from, (enum message_kind)header->kind, header + 1, size - sizeof *header};
    return CONVOY_OK;
}
