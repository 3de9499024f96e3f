/* A tuning run as one HTML page, which has no script and loads nothing. */
#ifndef CONVOY_CLI_TUNE_REPORT_REPORT_H
#define CONVOY_CLI_TUNE_REPORT_REPORT_H

#include "cli/tune/session.h"

/* Tells before the work whether the page could be written after it. */
convoy_status report_check(const char *path);

convoy_status report_write(const char *path, const struct session *session);

#endif
