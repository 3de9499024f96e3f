/* Taking over the winner of a search that another process or device made. */
#ifndef CONVOY_FIND_ADOPT_H
#define CONVOY_FIND_ADOPT_H

#include "find/finder.h"

/* Like finder_choose, but it times nothing and uses no find-db: the choice is `winner`, with its time and
 * origin. The plan cache keeps it unless it has one. CONVOY_UNSUPPORTED if the winner cannot be built here.
 */
convoy_status finder_adopt(const struct finder *finder, const struct query *query,
                           const struct standing *winner, struct choice **choice);

#endif
