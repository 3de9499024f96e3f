/* Writing a file that the user named, so that a failure destroys nothing. */
#ifndef CONVOY_CLI_OUTPUT_FILE_H
#define CONVOY_CLI_OUTPUT_FILE_H

#include <convoy.h>
#include <stdbool.h>
#include <stdio.h>

/* May leave write errors in the stream. */
typedef convoy_status (*file_writer)(void *data, FILE *stream);

/* An earlier file stays until the new one is whole. A link, a pipe or a device is written through. */
convoy_status output_file_write(const char *path, file_writer write, void *data);

/* Fails as that would for want of a folder or a permission, and changes nothing. */
convoy_status output_file_check(const char *path);

bool file_is_database(const char *path);

#endif
