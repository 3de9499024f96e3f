/* The report's charts: where the time goes, the winners and the gains. */
#ifndef CONVOY_CLI_TUNE_REPORT_CHARTS_H
#define CONVOY_CLI_TUNE_REPORT_CHARTS_H

#include "cli/tune/session.h"

/* A section for each. Write errors are left in the stream. */
convoy_status charts_write(FILE *stream, const struct session *session);

#endif
