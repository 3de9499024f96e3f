/* Overlaps within and between strided tensors, against marking every byte. */
#include "base/arithmetic.h"
#include "find/verify/random.h"
#include "problem/overlap.h"
#include "test/support/sandbox.h"

enum { MEMORY = 1 << 14, DRAWS = 20000 };

struct placed {
    struct view view;
    int64_t element, address;
};

static int64_t draw(uint64_t *random, int64_t low, int64_t high) {
    return low + (int64_t)(splitmix_next(random) % (uint64_t)(high - low + 1));
}

static struct placed draw_tensor(uint64_t *random) {
    struct placed tensor = {.element = INT64_C(1) << draw(random, 0, 3)};
    const int64_t longest = draw(random, 1, 36);
    for (int i = 0; i < VIEW_RANK; i++) {
        tensor.view.extent[i] = draw(random, 0, 1) ? 1 : draw(random, 2, 4);
        tensor.view.stride[i] = draw(random, -longest, longest);
    }
    tensor.address = MEMORY / 2 + draw(random, -30, 30) * tensor.element;
    return tensor;
}

/* Whether any byte of the tensor is marked. With `marks`, each is marked in turn. */
static bool meets_mark(const struct placed *tensor, bool *memory, bool marks) {
    bool met = false;
    for (int64_t i = 0; i < view_elements(&tensor->view); i++) {
        bool *bytes = memory + tensor->address + view_offset(&tensor->view, i) * tensor->element;
        for (int64_t byte = 0; byte < tensor->element; byte++) {
            met |= bytes[byte];
            bytes[byte] |= marks;
        }
    }
    return met;
}

static enum overlap overlap_of(const struct placed *a, const struct placed *b) {
    const struct footprint first = footprint_of_view(&a->view, (size_t)a->element);
    const struct footprint second = footprint_of_view(&b->view, (size_t)b->element);
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): nothing is read, so no memory need be there */
    return footprints_overlap(&first, (void *)(uintptr_t)a->address, &second, (void *)(uintptr_t)b->address);
}

static void random_layouts_agree_with_marking(void **state) {
    (void)state;
    uint64_t random = 1;
    int own = 0, shared = 0;
    for (int i = 0; i < DRAWS; i++) {
        const struct placed a = draw_tensor(&random), b = draw_tensor(&random);
        bool memory[MEMORY] = {false};
        const bool meets_itself = meets_mark(&a, memory, true);
        const bool meets_other = meets_mark(&b, memory, false);
        assert_int_equal(view_overlap(&a.view), meets_itself ? OVERLAP_FOUND : OVERLAP_NONE);
        assert_int_equal(overlap_of(&a, &b), meets_other ? OVERLAP_FOUND : OVERLAP_NONE);
        assert_int_equal(overlap_of(&b, &a), meets_other ? OVERLAP_FOUND : OVERLAP_NONE);
        own += meets_itself;
        shared += meets_other;
    }
    assert_in_range(own, DRAWS / 5, DRAWS - DRAWS / 5);
    assert_in_range(shared, DRAWS / 5, DRAWS - DRAWS / 5);
}

static void an_array_fits_in_a_gap_to_the_byte(void **state) {
    (void)state;
    const char memory[64] = {0};
    const struct view rows = {{1, 1, 1, 1, 2, 3}, {0, 0, 0, 0, -8, 1}}; /* bytes 0 to 11 and 32 to 43 */
    const struct footprint tensor = footprint_of_view(&rows, 4), array = footprint_of_array(20, 1);
    assert_int_equal(footprints_overlap(&tensor, memory + 32, &array, memory + 11), OVERLAP_FOUND);
    assert_int_equal(footprints_overlap(&tensor, memory + 32, &array, memory + 12), OVERLAP_NONE);
    assert_int_equal(footprints_overlap(&tensor, memory + 32, &array, memory + 13), OVERLAP_FOUND);
}

struct slice {
    int64_t begin, step, count;
};

static struct slice draw_slice(uint64_t *random, int64_t extent) {
    const int64_t step = draw(random, 1, 2);
    const int64_t begin = draw(random, 0, 1) ? draw(random, 0, 1) : draw(random, 0, extent - 1);
    const int64_t most = ceil_div(extent - begin, step);
    return (struct slice){begin, step, draw(random, 0, 1) ? most : draw(random, 1, most)};
}

static bool slices_meet(struct slice a, struct slice b) {
    for (int64_t i = 0; i < a.count; i++) {
        const int64_t offset = a.begin + i * a.step - b.begin;
        if (offset >= 0 && offset % b.step == 0 && offset / b.step < b.count) return true;
    }
    return false;
}

/* Two slices of one array meet if they do along every axis. These are far too large to mark. */
static void slices_of_a_large_buffer_are_decided(void **state) {
    (void)state;
    uint64_t random = 2;
    int shared = 0;
    for (int i = 0; i < DRAWS; i++) {
        struct placed pair[2] = {{{{1}, {0}}, .element = 4}, {{{1}, {0}}, .element = 4}};
        bool meet = true;
        int64_t stride = 1;
        for (int axis = VIEW_RANK - 1; axis > 0; axis--) {
            const int64_t extent = draw(&random, 2, 500);
            const struct slice slices[2] = {draw_slice(&random, extent), draw_slice(&random, extent)};
            for (int t = 0; t < 2; t++) {
                pair[t].view.extent[axis] = slices[t].count;
                pair[t].view.stride[axis] = slices[t].step * stride;
                pair[t].address += slices[t].begin * stride * pair[t].element;
            }
            meet &= slices_meet(slices[0], slices[1]);
            stride *= extent;
        }
        assert_int_equal(view_overlap(&pair[0].view), OVERLAP_NONE);
        assert_int_equal(overlap_of(&pair[0], &pair[1]), meet ? OVERLAP_FOUND : OVERLAP_NONE);
        shared += meet;
    }
    assert_in_range(shared, DRAWS / 50, DRAWS / 2);
}

/* Each offset is a multiple of 2^30 plus at most 2^20, so the two never meet, but no divisor shows that. */
static void the_search_gives_up_on_unrelated_strides(void **state) {
    (void)state;
    struct placed a = {.element = 1}, b = {.element = 1, .address = 1 << 29};
    for (int i = 0; i < VIEW_RANK; i++) {
        a.view.extent[i] = b.view.extent[i] = 100;
        a.view.stride[i] = (1 << 30) + 2 * i;
        b.view.stride[i] = (1 << 30) + 2 * i + 1;
    }
    assert_int_equal(overlap_of(&a, &b), OVERLAP_UNDECIDED);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_layouts_agree_with_marking),
        cmocka_unit_test(an_array_fits_in_a_gap_to_the_byte),
        cmocka_unit_test(slices_of_a_large_buffer_are_decided),
        cmocka_unit_test(the_search_gives_up_on_unrelated_strides),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
