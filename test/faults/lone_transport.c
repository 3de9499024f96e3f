#include "test/faults/lone_transport.h"

#include <stdalign.h>
#include <string.h>

enum { LETTERS = 16, LETTER_BYTES = 1 << 16 };

static struct letter {
    alignas(max_align_t) char bytes[LETTER_BYTES];
    size_t size;
} letters[LETTERS];

static size_t sent, received;

static const char *open_job(void *data, int32_t *index, int32_t *count) {
    (void)data;
    sent = received = 0;
    *index = 0;
    *count = 1;
    return NULL;
}

static void close_job(void *data, int32_t is_quiet) { (void)data, (void)is_quiet; }

static const char *send_letter(void *data, int32_t to, const void *bytes, size_t size) {
    (void)data, (void)to;
    if (size > LETTER_BYTES || sent - received == LETTERS - 1) return "there is no room for a message";
    struct letter *letter = &letters[sent++ % LETTERS];
    memcpy(letter->bytes, bytes, letter->size = size);
    return NULL;
}

static const char *receive_letter(void *data, int32_t *from, const void **bytes, size_t *size) {
    (void)data;
    *from = received < sent ? 0 : -1;
    if (*from < 0) return NULL;
    const struct letter *letter = &letters[received++ % LETTERS];
    *bytes = letter->bytes;
    *size = letter->size;
    return NULL;
}

/* A sum or a broadcast among one changes nothing. */
static const char *start_collective(void *data, void *values, int32_t count, int32_t detail) {
    (void)data, (void)values, (void)count, (void)detail;
    return NULL;
}

static const char *test_collective(void *data, int32_t *is_done) {
    (void)data;
    *is_done = 1;
    return NULL;
}

const convoy_transport lone_transport = {.size = sizeof lone_transport,
                                         .open = open_job,
                                         .close = close_job,
                                         .send = send_letter,
                                         .receive = receive_letter,
                                         .start_sum = start_collective,
                                         .start_broadcast = start_collective,
                                         .test = test_collective};
