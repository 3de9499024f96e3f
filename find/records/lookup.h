/* What the find-db knows of one query: whether a record answers it, and which times can be reused if none
 * does. Each function is given empty times. Like a fault of a file, a lack of memory only loses times. */
#ifndef CONVOY_FIND_RECORDS_LOOKUP_H
#define CONVOY_FIND_RECORDS_LOOKUP_H

#include "db/find_db.h"
#include "find/candidates/times.h"

struct lookup {
    const struct find_db *db;
    struct candidates *candidates;
    struct record_key key;
    enum effort effort;     /* of this call's search, and so the least that a record needs for a hit */
    struct records records; /* the key's, or none if they are not to count */
};

/* Returns the best record that is a hit, or null, and gives its times, the fastest of which is loaded. A
 * stored candidate must pass `flags`. With `user_first`, the user db outranks even a harder search. */
const struct record *lookup_hit(const struct lookup *lookup, struct flags flags, bool user_first,
                                struct times *times);

/* Such times from a close record of another size or device. They are scaled as the estimates scale. */
void lookup_neighbour(const struct lookup *lookup, struct times *times);

/* After a miss: the times that a search need not take again, with an epoch for each record. */
void lookup_earlier_times(const struct lookup *lookup, struct times *times);

/* Frees the records of the system dbs. */
void lookup_distrust_system(struct lookup *lookup);

/* From each file and device, of the next larger sizes and of the next smaller. */
enum { RECORDS_EACH_WAY = 2 };

/* The best record that is close enough and is not yet marked as a neighbour, now so marked. Or null. */
const struct record *next_neighbour(struct records *records, const struct stored_key *wanted);

#endif
