/* Paths, folders and files. */
#ifndef CONVOY_BASE_FOLDER_H
#define CONVOY_BASE_FOLDER_H

#include <convoy.h>
#include <limits.h>
#include <stdbool.h>

/* A new string for memory_free, or null: the first `length` bytes of `path`, in a form that still means the
 * same after the host changes its working directory. */
char *path_absolute(const char *path, size_t length);

/* Takes the next folder off a list such as PATH, which may be null. Passes over relative ones, so that
 * nothing in the working directory is run or loaded unasked. */
bool folder_list_next(const char **list, char folder[PATH_MAX]);

/* Fails with CONVOY_UNSUPPORTED, also if the file exists. */
convoy_status file_write_new(const char *path, const void *bytes, size_t size);

/* Makes the missing folders before the last slash of `path`, for the user alone. Sets errno if it cannot. */
bool folder_make_above(const char *path);

/* Removes what it can of a folder and all that it holds, following no link. */
void folder_remove(const char *path);

#endif
