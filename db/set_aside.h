/* Moving a damaged find-db out of the way, so that a new one can start and nothing is deleted. */
#ifndef CONVOY_DB_SET_ASIDE_H
#define CONVOY_DB_SET_ASIDE_H

#include "db/connection.h"

/* Renames the file of the connection's last transaction, unless someone else has replaced it since. Adds what
 * it did to the cause. */
void set_aside(const struct connection *connection, struct outcome *outcome);

#endif
