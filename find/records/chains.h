/* The find-db's records of whether a graph's chain of steps pays.
 *
 * One has the key of the chain's first convolution, on a back end such as "cpu-chain-1f0c…", whose number
 * stands for the rest of the chain at any size. So it has neighbours, and no layer's look-up meets it. */
#ifndef CONVOY_FIND_RECORDS_CHAINS_H
#define CONVOY_FIND_RECORDS_CHAINS_H

#include "db/find_db.h"
#include "find/candidates/query.h"

enum chaining { CHAIN_APART, CHAIN_SHORT_STRIPS, CHAIN_LONG_STRIPS, CHAININGS };

/* CHAININGS unless the row is a chain's, of today's revision. */
enum chaining chaining_of(const struct recipe_text *text);

struct chain_key {
    const struct find_db *db;
    const struct context *context;
    const struct problem *problem;
    uint64_t signature;
};

/* Fills in the times of a record that is searched as hard, or else of a neighbour if it `borrows`. Those that
 * were not measured are left alone. */
bool chain_recall(const struct chain_key *key, enum effort effort, bool borrows, double seconds[CHAININGS]);

/* Stores the times that are finite. */
void chain_store(const struct chain_key *key, enum effort effort, const double seconds[CHAININGS]);

void chain_forget(const struct chain_key *key);

#endif
