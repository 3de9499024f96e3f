/* Writing a file that the user named, so that neither a failure nor a slip destroys anything. */
#ifndef CONVOY_FRONTEND_OUTPUT_FILE_H
#define CONVOY_FRONTEND_OUTPUT_FILE_H

#include <convoy.h>
#include <stdbool.h>
#include <stdio.h>

/* May leave write errors in the stream. */
typedef convoy_status (*file_writer)(void *data, FILE *stream);

struct file_kind {
    const char *name;  /* such as "a report" */
    const char *start; /* with which every such file begins */
};

/* Replaces only a file that is empty or of the same kind, since a forgotten name or a pattern such as *.log
 * puts an input in the place of the output. That file stays until the new one is whole, behind a link too. A
 * pipe or a device is written through. */
convoy_status output_file_write(const char *path, struct file_kind kind, file_writer write, void *data);

/* Fails as that would for another kind of file or for want of a folder or a permission, and changes nothing.
 */
convoy_status output_file_check(const char *path, struct file_kind kind);

/* Refuses a --db that holds something else, which the library would take for a damaged find-db and set aside.
 * `path` may be null. */
convoy_status output_db_check(const char *path);

/* False for all but a regular file. */
bool file_is_database(const char *path);

#endif
