/* Gives the storages their places: in the workspace, where those that are never alive together share bytes,
 * and for a GPU's constants in one block of its memory. */
#include <stdlib.h>

#include "base/arithmetic.h"
#include "base/memory.h"
#include "context/gpu/stream.h"
#include "graph/plan/plan.h"

struct life {
    int storage;
    int first, last; /* chains, counted from 1; 0 if it is never in memory */
    int heir_of;     /* the storage whose bytes it takes over, or 0 */
    int64_t start, size;
};

static bool is_buffered(const struct chain *chain, const struct graph_step *steps, int storage) {
    for (int i = 0; chain->strips && i < chain->count; i++)
        if (steps[i].arrays[SLOT_RESULT].storage == storage) return !chain->strips->links[i].is_kept;
    return false;
}

static void note_use(struct life *life, int chain) {
    if (!life->first) life->first = chain;
    life->last = chain;
}

static void find_lives(const struct graph_plan *plan, struct life *lives) {
    for (int s = 1; s <= plan->last_storage; s++)
        lives[s] = (struct life){s, .size = round_up((int64_t)plan->storages[s].size, GPU_ALIGNMENT)};
    for (int c = 0; c < plan->chain_count; c++) {
        const struct chain *chain = &plan->chains[c];
        const struct graph_step *steps = plan->steps + chain->first;
        note_use(&lives[chain->scratch], c + 1);
        for (int i = 0; i < chain->count * SLOTS; i++) {
            const int storage = steps[i / SLOTS].arrays[i % SLOTS].storage;
            if (!is_buffered(chain, steps, storage)) note_use(&lives[storage], c + 1);
        }
    }
}

/* ---- Working in place, which saves the cache a tensor ---- */

/* Whether the chain reads a storage only where its last step then writes. */
static bool is_read_in_place(const struct graph_step *steps, int count, int storage) {
    const struct graph_step *last = &steps[count - 1];
    const struct array *result = &last->arrays[SLOT_RESULT];
    for (int i = 0; i < count * SLOTS; i++) {
        const struct array *array = &steps[i / SLOTS].arrays[i % SLOTS];
        if (array->storage != storage) continue;
        const bool may_be_result =
            last->kind == &map_step || (step_convolution(last) && i % SLOTS == TERM_ADDEND);
        if (i / SLOTS < count - 1 || !may_be_result || array->offset != result->offset ||
            !array_is_like(array, result))
            return false;
    }
    return true;
}

static void find_heirs(const struct graph_plan *plan, struct life *lives) {
    for (int c = 0; c < plan->chain_count; c++) {
        const struct graph_step *steps = plan->steps + plan->chains[c].first;
        const struct array *arrays = steps[plan->chains[c].count - 1].arrays;
        struct life *heir = &lives[arrays[SLOT_RESULT].storage];
        if (heir->first != c + 1 || plan->storages[heir->storage].place != IN_WORKSPACE) continue;
        for (int slot = 0; slot < SLOT_RESULT && !heir->heir_of; slot++) {
            const struct life *read = &lives[arrays[slot].storage];
            struct life *owner = &lives[read->heir_of ? read->heir_of : read->storage];
            if (!read->storage || read == heir || plan->storages[read->storage].place != IN_WORKSPACE ||
                owner->last != c + 1 || owner->size < heir->size ||
                !is_read_in_place(steps, plan->chains[c].count, read->storage))
                continue;
            heir->heir_of = owner->storage;
            owner->last = heir->last;
        }
    }
}

/* ---- The workspace: the largest first, each in the lowest gap that it fits ---- */

static int compare_sizes(const void *first, const void *second) {
    const struct life *a = *(struct life *const *)first, *b = *(struct life *const *)second;
    return a->size != b->size ? (a->size < b->size) - (a->size > b->size) : a->storage - b->storage;
}

/* The first `count` are placed, and in the order of their starts, which the next one then joins. */
static void place_next(struct life **list, int count) {
    struct life *life = list[count];
    int before = 0;
    for (int i = 0; i < count && list[i]->start < saturating_add(life->start, life->size); i++)
        if (list[i]->first <= life->last && life->first <= list[i]->last)
            life->start = max64(life->start, saturating_add(list[i]->start, list[i]->size));
    while (before < count && list[before]->start <= life->start) before++;
    memmove(list + before + 1, list + before, (size_t)(count - before) * sizeof(struct life *));
    list[before] = life;
}

static convoy_status lay_out_workspace(struct graph_plan *plan, struct life *lives) {
    struct life **list = memory_allocate((size_t)plan->last_storage, sizeof(struct life *));
    if (!list) return CONVOY_OUT_OF_MEMORY;
    int count = 0;
    for (int s = 1; s <= plan->last_storage; s++)
        if (plan->storages[s].place == IN_WORKSPACE && lives[s].first && !lives[s].heir_of)
            list[count++] = &lives[s];
    qsort(list, (size_t)count, sizeof(struct life *), compare_sizes);
    int64_t size = 0;
    for (int i = 0; i < count; i++) place_next(list, i);
    for (int i = 0; i < count; i++) size = max64(size, saturating_add(list[i]->start, list[i]->size));
    memory_free(list);
    for (int s = 1; s <= plan->last_storage; s++)
        if (plan->storages[s].place == IN_WORKSPACE)
            plan->storages[s].start = lives[lives[s].heir_of ? lives[s].heir_of : s].start;
    plan->workspace_size = (size_t)size;
    return plan->workspace_size <= MAX_WORKSPACE_LIMIT
               ? CONVOY_OK
               : FAIL(CONVOY_OUT_OF_MEMORY, "the workspace's size overflows");
}

/* ---- Constants ---- */

/* Returns the bytes that those which are read would take together. */
static size_t drop_unread_constants(struct graph_plan *plan, struct life *lives) {
    int64_t size = 0;
    for (int s = 1; s <= plan->last_storage; s++) {
        struct storage *storage = &plan->storages[s];
        if (!storage->constant) continue;
        lives[s].start = size;
        if (lives[s].first) {
            size += lives[s].size;
        } else {
            constant_release(storage->constant);
            storage->constant = NULL;
        }
    }
    return (size_t)size;
}

static convoy_status upload_constants(struct graph_plan *plan, const struct life *lives, size_t size,
                                      void *handle) {
    struct gpu_stream stream = gpu_stream_open(plan->context->gpu.session, handle);
    char *block = plan->device_constants = gpu_allocate(&stream, size);
    for (int s = 1; block && s <= plan->last_storage; s++) {
        struct storage *storage = &plan->storages[s];
        if (!storage->constant) continue;
        storage->memory = block + lives[s].start;
        gpu_upload(&stream, storage->memory, storage->constant->values, storage->size);
    }
    (void)gpu_wait(&stream);
    return gpu_stream_close(&stream);
}

convoy_status plan_memory(struct graph_plan *plan, void *stream) {
    struct life *lives = memory_allocate((size_t)plan->last_storage + 1, sizeof *lives);
    if (!lives) return CONVOY_OUT_OF_MEMORY;
    find_lives(plan, lives);
    find_heirs(plan, lives);
    convoy_status status = lay_out_workspace(plan, lives);
    const size_t constants = drop_unread_constants(plan, lives);
    if (status == CONVOY_OK && plan->context->gpu.session)
        status = upload_constants(plan, lives, constants, stream);
    memory_free(lives);
    return status;
}
