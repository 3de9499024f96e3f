/* What the handles of groups and buffers hold. */
#ifndef CONVOY_API_GROUP_H
#define CONVOY_API_GROUP_H

#include "group/buffer.h"

struct convoy_group {
    size_t references; /* the caller's, and one for each buffer and plan */
    convoy_context *contexts[MAX_MEMBERS];
    struct group group;
};

struct convoy_buffer {
    convoy_group *group;
    struct buffer buffer;
};

#endif
