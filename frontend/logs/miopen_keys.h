/* The keys of MIOpen's find-db and perf-db, in their text files or in its log. */
#ifndef CONVOY_FRONTEND_LOGS_MIOPEN_KEYS_H
#define CONVOY_FRONTEND_LOGS_MIOPEN_KEYS_H

#include "frontend/logs/source.h"

void miopen_keys_read(struct source *source, const char *line);

#endif
