/* Finding a shared library at run time, and opening it for good. */
#ifndef CONVOY_CONTEXT_LIBRARY_H
#define CONVOY_CONTEXT_LIBRARY_H

#include <stdbool.h>

struct library {
    void *handle;   /* null if it was not found or will not do */
    char text[512]; /* its path, or else what was looked for and what went wrong */
};

/* Where a vendor's libraries are installed, if not on the loader's path. */
struct install_paths {
    const char *packages[2]; /* patterns for folders under Python's packages; any may be null */
    const char *folder;
};

/* Where a library may be: as `stem`.so.N for each major version from the newest down, first in the
 * process, then wherever the loader looks, and then in its install paths, if it has any. */
struct library_query {
    const char *stem;
    const struct install_paths *paths;
    int newest, oldest;
};

bool library_open(struct library *library, struct library_query query);

/* By a path, or by a name for the loader to look for. */
bool library_open_file(struct library *library, const char *file);

/* Loads a file from an open library's folder, if it is there. A library that opens another by its bare name
 * then finds it, even off the loader's path. */
void library_load_beside(const struct library *library, const char *file);

/* `reason` follows the library's path in its text. */
void library_give_up(struct library *library, const char *reason);

/* Fills a struct that holds nothing but pointers to functions. `symbols` names them in their order, split by
 * commas. The library must be open, and is given up if it lacks one. */
bool library_bind(struct library *library, const char *symbols, void *functions);

#endif
