/* The format of a find-db file. Each function runs inside a transaction. */
#ifndef CONVOY_DB_SCHEMA_H
#define CONVOY_DB_SCHEMA_H

#include "db/statement.h"

/* In the file's header. Any change to the tables or to what they mean makes a new format, and every later
 * version must still open the earlier ones. */
#define FIND_DB_APPLICATION_ID 0x434E5659 /* "CNVY" */
#define FIND_DB_FORMAT 1

enum contents { CONTENTS_NONE, CONTENTS_CURRENT, CONTENTS_OTHER_FORMAT, CONTENTS_FOREIGN };

/* Does not parse the schema, which in a later version's file might look damaged. */
enum contents schema_identify(struct database *database);

void schema_create(struct database *database);

#endif
