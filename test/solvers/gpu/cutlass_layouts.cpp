// Holds the emulator's layouts for wgmma and TMA, and the kernels' descriptors, to CuTe's, evaluated on the
// host. scripts/check-cutlass builds it.
#include <cstdio>
#include <cute/tensor.hpp>

#include "test/stand-in/emulator/fragments.h"

#define CONVOY_KERNELS_GPU_DEVICE_H
#define DEVICE static inline
#include "kernels/gpu/descriptor.h"

using namespace cute;

static int checked, failed;

static void expect(bool holds, const char *what) {
    checked++;
    if (!holds && failed++ < 10) std::printf("%s differs\n", what);
}

template <int Columns> static void check_sums() {
    const SM90::GMMA::CLayout_64xN<Columns> layout;
    for (int thread = 0; thread < 128; thread++)
        for (int e = 0; e < Columns / 2; e++) {
            const cell own = cell_of_group_sum(thread % 32, e);
            expect(layout(thread, e) == thread / 32 * 16 + own.row + 64 * own.column, "the place of a sum");
        }
}

// A stage of 256 rows or columns, as the producer fills it.
template <class Element, SM90::GMMA::Major Major> static void check_operand() {
    constexpr bool is_transposed = Major == SM90::GMMA::Major::MN;
    constexpr int each = sizeof(Element), terms = LINE_BYTES / each, slice_terms = terms / SLICES;
    using Order = std::conditional_t<is_transposed, Step<_2, _1>, Step<_1, _2>>;
    const auto layout =
        tile_to_shape(SM90::GMMA::Layout_SW128_Atom<Element, Major>{}, Shape<_256, Int<terms>>{}, Order{});
    alignas(1024) static Element memory[256 * terms];
    const auto stage = make_tensor(make_smem_ptr(memory), layout);
    for (int slice = 0; slice < SLICES; slice++) {
        const auto part = local_tile(stage, Shape<_256, Int<slice_terms>>{}, make_coord(0, slice));
        const uint64_t own = descriptor_of(SHARED_START, is_transposed, slice);
        const uint64_t theirs = SM90::GMMA::make_gmma_desc<Major>(part);
        expect(own >> 16 == theirs >> 16,
               "a descriptor"); // the host has no address to put in its first field
        for (int line = 0; line < 256; line++)
            for (int term = 0; term < slice_terms; term++) {
                const int offset = (int)(&part(line, term) - memory) * each, k = slice * slice_terms + term;
                const int filled = is_transposed ? line_offset(line / terms * terms + k, line % terms * each)
                                                 : line_offset(line, k * each);
                const int copied = is_transposed
                                       ? (line / terms * terms + k) * LINE_BYTES + line % terms * each
                                       : line * LINE_BYTES + k * each;
                expect((int)described_address(own, is_transposed, each, line, term) == SHARED_START + offset,
                       "what wgmma reads");
                expect((int)swizzled_address(copied, LINE_BYTES) == offset, "where TMA writes");
                expect(filled == offset, "where the producer stores");
            }
    }
}

int main() {
    check_sums<64>();
    check_sums<128>();
    check_sums<256>();
    check_operand<half_t, SM90::GMMA::Major::K>();
    check_operand<half_t, SM90::GMMA::Major::MN>();
    check_operand<tfloat32_t, SM90::GMMA::Major::K>();
    std::printf("%d of %d places agree with CuTe's\n", checked - failed, checked);
    return failed > 0;
}
