/* Which records of other problems, or of other devices, are close enough to answer a miss. */
#ifndef CONVOY_FIND_RECORDS_NEIGHBOURS_H
#define CONVOY_FIND_RECORDS_NEIGHBOURS_H

#include "db/find_db.h"

/* The best comes first, and each has CONVOY_ORIGIN_NEIGHBOUR. The caller frees them. */
struct records neighbours_read(const struct find_db *db, const struct record_key *key);

#endif
