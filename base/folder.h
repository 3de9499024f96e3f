/* Paths and folders. */
#ifndef CONVOY_BASE_FOLDER_H
#define CONVOY_BASE_FOLDER_H

#include <stdbool.h>
#include <stddef.h>

/* A new string for memory_free, or null: the first `length` bytes of `path`, in a form that still means the
 * same after the host changes its working directory. */
char *path_absolute(const char *path, size_t length);

/* Makes the missing folders before the last slash of `path`, for the user alone. Sets errno if it cannot. */
bool folder_make_above(const char *path);

/* Removes what it can of a folder and all that it holds, following no link. */
void folder_remove(const char *path);

#endif
