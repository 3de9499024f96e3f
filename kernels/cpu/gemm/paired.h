/* Paired products, for processors that have adders beside their multiply-add units. By Winograd's identity
 *
 *     x0 * w0 + x1 * w1 = (x0 + w1) * (x1 + w0) - x0 * x1 - w0 * w1
 *
 * two terms take one multiplication and two additions. The last two products belong to one *line*, a row of x
 * or a column of the filter, so their sum, its *correction*, is made once when the line is prepared. Plain
 * steps go between the paired ones, so that both kinds of unit are busy.
 *
 * An addition loses the smaller operand, so each line is scaled by a power of two to about one norm. The
 * error then follows the product of two lines' norms, whereas the promise is a part of the magnitudes of
 * their terms. By Cauchy and Schwarz those are at least level * sum |x| - shortfall * norm(x), where the
 * shortfall is the norm of what the weights lack of some level. Over the norms, that splits into what x
 * *offers* and what w *demands*, each with its share of the error. A tile is paired only if every row offers
 * more than any column demands, or the other way round. Otherwise all its steps are plain. */
#ifndef CONVOY_KERNELS_CPU_GEMM_PAIRED_H
#define CONVOY_KERNELS_CPU_GEMM_PAIRED_H

#include "kernels/cpu/gemm/family.h"

enum note {
    NOTE_UNIT,       /* undoes the line's scale, which is never less than 1; or is 0 if the line is */
    NOTE_CORRECTION, /* negated; or infinite if the line is too large to meet one that is scaled up */
    NOTE_OFFER,
    NOTE_DEMAND
};
_Static_assert((int)NOTE_DEMAND < (int)LINE_NOTES, "the engine has room for the notes");

/* The error that pairing may add, in roundings of the magnitudes. */
enum { PAIRING_ROUNDINGS = 768 };

#endif
