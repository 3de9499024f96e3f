/* The lines that oneDNN, DNNL and MKL-DNN print under ONEDNN_VERBOSE and its forerunners. */
#ifndef CONVOY_FRONTEND_LOGS_ONEDNN_VERBOSE_H
#define CONVOY_FRONTEND_LOGS_ONEDNN_VERBOSE_H

#include "frontend/logs/source.h"

/* Returns whether the line is of this kind. */
bool onednn_verbose_read(struct source *source, const char *line);

#endif
