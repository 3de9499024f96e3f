/* TMA's copies of boxes into shared memory, along the axes of a tensor or in the order of im2col. */
#include "base/element.h"
#include "test/stand-in/emulator/fragments.h"
#include "test/stand-in/emulator/shared.h"

enum { MOST_AXES = 5 };

static unsigned tf32_to_even(float value) {
    unsigned word = 0;
    memcpy(&word, &value, sizeof word);
    return isnan(value) ? 0x7FFFE000 : (word + 0xFFF + (word >> 13 & 1)) & ~0x1FFFU;
}

/* With zeros for what lies outside. */
static struct chunk read_chunk(const struct emulator_map *map, const int64_t *at, int64_t channel) {
    struct chunk chunk = {{0}};
    uintptr_t line = map->address;
    for (int a = 1; a < map->rank; a++) {
        if (at[a] < 0 || at[a] >= map->extents[a]) return chunk;
        line += (uintptr_t)at[a] * map->strides[a - 1];
    }
    const int each = map->element_bytes, count = LINE / each;
    if (channel >= 0 && channel + count <= map->extents[0])
        memcpy(&chunk, memory_global(line + (uintptr_t)channel * each, LINE), LINE);
    else
        for (int64_t c = channel < 0 ? 0 : channel; c < channel + count && c < map->extents[0]; c++)
            memcpy((char *)&chunk + (c - channel) * each, memory_global(line + (uintptr_t)c * each, each),
                   each);
    for (int i = 0; i < 4 && map->rounds_to_tf32; i++)
        chunk.words[i] = tf32_to_even(float_of_bits(chunk.words[i]));
    return chunk;
}

struct copy {
    const struct emulator_map *map;
    int64_t first[MOST_AXES], at[MOST_AXES], offsets[MOST_AXES];
};

static void next_line(struct copy *copy) {
    const struct emulator_map *map = copy->map;
    for (int a = 1; a < map->rank; a++) {
        copy->at[a] += map->steps[a];
        if (a == map->rank - 1) return;
        const int64_t end =
            map->is_im2col ? (int64_t)map->extents[a] + map->upper[a - 1] : copy->first[a] + map->box[a];
        if (copy->at[a] < end) return;
        copy->at[a] = map->is_im2col ? map->lower[a - 1] : copy->first[a];
    }
}

static void copy_box(struct copy copy, int rank, int to, int mbarrier) {
    const struct emulator_map *map = copy.map;
    const int line_bytes = map->box[0] * map->element_bytes;
    int lines = 1;
    for (int a = 1; a < map->rank; a++)
        lines *= map->is_im2col ? map->box[a] : (map->box[a] - 1) / map->steps[a] + 1;
    uint32_t phases = 0;
    const int number = mbarrier_current(rank, mbarrier, &phases);
    for (int line = 0; line < lines; line++, next_line(&copy)) {
        int64_t at[MOST_AXES];
        for (int a = 0; a < MOST_AXES; a++) at[a] = copy.at[a] + copy.offsets[a];
        for (int byte = 0; byte < line_bytes; byte += LINE) {
            const struct chunk chunk = read_chunk(map, at, at[0] + byte / map->element_bytes);
            const unsigned address = swizzled_address(
                (unsigned)(SHARED_START + to + line * line_bytes + byte), map->swizzle_bytes);
            memcpy(shared_copy_to(rank, (int)address - SHARED_START, map->swizzle_bytes, number, phases),
                   &chunk, LINE);
        }
    }
    mbarrier_count_bytes(number, lines * line_bytes);
}

static void check_pixel(const struct copy *copy) {
    const struct emulator_map *map = copy->map;
    const int64_t most_offset = map->rank == 3 ? UINT16_MAX : map->rank == 4 ? UINT8_MAX : 31;
    for (int a = 1; a < map->rank - 1; a++) {
        if (copy->at[a] < map->lower[a - 1] || copy->at[a] >= (int64_t)map->extents[a] + map->upper[a - 1])
            block_fault(EMULATOR_BAD_OPERAND, "the first pixel of a box is outside the map's corners");
        if (copy->offsets[a] < 0 || copy->offsets[a] > most_offset)
            block_fault(EMULATOR_BAD_OPERAND, "a box has an offset of %d", (int)copy->offsets[a]);
    }
}

static void box_start(int to, const void *opaque, int mbarrier, int ranks, int rank, const int *at,
                      const int *offsets) {
    struct copy copy = {.map = opaque};
    const struct emulator_map *map = copy.map;
    if ((uintptr_t)map % 64 != 0 || to % 128 != 0 || at[0] * map->element_bytes % LINE != 0)
        block_fault(EMULATOR_MISALIGNED_ADDRESS, "a map, a box or its place is not aligned");
    if (map->rank != rank || map->is_im2col != (offsets != NULL) || map->flaws)
        block_fault(EMULATOR_BAD_OPERAND,
                    "the map is not one for this instruction, or has the driver's flaw");
    for (int a = 0; a < rank; a++)
        copy.first[a] = copy.at[a] = at[offsets && a == rank - 1 ? MOST_AXES - 1 : a];
    for (int a = 1; offsets && a < rank - 1; a++) copy.offsets[a] = offsets[a - 1];
    if (offsets) check_pixel(&copy);
    for (unsigned left = ranks ? (unsigned)ranks : 1U << machine.rank; left; left &= left - 1)
        copy_box(copy, __builtin_ctz(left), to, mbarrier);
}

void tma_install(struct machine *into) {
    into->box_start = box_start;
    into->tf32_to_even = tf32_to_even;
}
