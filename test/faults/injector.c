#include "test/faults/injector.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <sqlite3.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/types.h>

#include "test/support/gpu.h"

static struct fault planted;
static bool is_armed;
static _Atomic int64_t operations, blocks;

static bool strikes(enum fault_kind kind) {
    if (!is_armed || kind != planted.kind || planted.turn == 0) return false;
    const int64_t turn = ++operations;
    if (turn != planted.turn && !(planted.lasts && turn > planted.turn)) return false;
    errno = kind == FAULT_FILE ? EIO : ENOMEM;
    return true;
}

/* Declares the real function and starts the definition of its wrapper. */
#define WRAP(type, name, ...) \
    type __real_##name(__VA_ARGS__); \
    type __wrap_##name(__VA_ARGS__); \
    type __wrap_##name(__VA_ARGS__)

/* ---- Allocation ---- */

WRAP(void *, calloc, size_t count, size_t size) {
    void *memory = strikes(FAULT_ALLOCATION) ? NULL : __real_calloc(count, size);
    blocks += memory != NULL;
    return memory;
}

WRAP(void *, reallocarray, void *items, size_t count, size_t size) {
    const bool is_new = !items;
    void *memory = strikes(FAULT_ALLOCATION) ? NULL : __real_reallocarray(items, count, size);
    blocks += memory && is_new;
    return memory;
}

WRAP(int, posix_memalign, void **memory, size_t alignment, size_t size) {
    const int error = strikes(FAULT_ALLOCATION) ? ENOMEM : __real_posix_memalign(memory, alignment, size);
    blocks += !error;
    return error;
}

WRAP(void, free, void *memory) {
    blocks -= memory != NULL;
    __real_free(memory);
}

static sqlite3_mem_methods sqlite_methods;

static void *sqlite_allocate(int size) {
    return strikes(FAULT_SQLITE_ALLOCATION) ? NULL : sqlite_methods.xMalloc(size);
}

static void *sqlite_resize(void *memory, int size) {
    return strikes(FAULT_SQLITE_ALLOCATION) ? NULL : sqlite_methods.xRealloc(memory, size);
}

static void take_over_sqlite_allocator(void) {
    assert_int_equal(sqlite3_shutdown(), SQLITE_OK);
    assert_int_equal(sqlite3_config(SQLITE_CONFIG_GETMALLOC, &sqlite_methods), SQLITE_OK);
    sqlite3_mem_methods methods = sqlite_methods;
    methods.xMalloc = sqlite_allocate;
    methods.xRealloc = sqlite_resize;
    assert_int_equal(sqlite3_config(SQLITE_CONFIG_MALLOC, &methods), SQLITE_OK);
}

/* ---- Files ---- */

#define OR_FAIL(failure, call) (strikes(FAULT_FILE) ? (failure) : __real_##call)

WRAP(int, access, const char *path, int mode) { return OR_FAIL(-1, access(path, mode)); }
WRAP(int, chmod, const char *path, mode_t mode) { return OR_FAIL(-1, chmod(path, mode)); }
WRAP(int, flock, int file, int operation) { return OR_FAIL(-1, flock(file, operation)); }
WRAP(FILE *, fopen, const char *path, const char *mode) { return OR_FAIL(NULL, fopen(path, mode)); }
WRAP(int, fputs, const char *text, FILE *file) { return OR_FAIL(EOF, fputs(text, file)); }
WRAP(int, fstat, int file, struct stat *status) { return OR_FAIL(-1, fstat(file, status)); }
WRAP(char *, getcwd, char *path, size_t size) { return OR_FAIL(NULL, getcwd(path, size)); }
WRAP(int, lstat, const char *path, struct stat *status) { return OR_FAIL(-1, lstat(path, status)); }
WRAP(int, mkdir, const char *path, mode_t mode) { return OR_FAIL(-1, mkdir(path, mode)); }
WRAP(char *, mkdtemp, char *pattern) { return OR_FAIL(NULL, mkdtemp(pattern)); }
WRAP(int, mkostemp, char *pattern, int flags) { return OR_FAIL(-1, mkostemp(pattern, flags)); }
WRAP(int, pipe2, int ends[2], int flags) { return OR_FAIL(-1, pipe2(ends, flags)); }
WRAP(ssize_t, read, int file, void *bytes, size_t size) { return OR_FAIL(-1, read(file, bytes, size)); }
WRAP(char *, realpath, const char *path, char *real) { return OR_FAIL(NULL, realpath(path, real)); }
WRAP(int, rename, const char *from, const char *to) { return OR_FAIL(-1, rename(from, to)); }
WRAP(int, stat, const char *path, struct stat *status) { return OR_FAIL(-1, stat(path, status)); }

WRAP(ssize_t, write, int file, const void *bytes, size_t size) {
    return OR_FAIL(-1, write(file, bytes, size));
}

WRAP(size_t, fwrite, const void *items, size_t size, size_t count, FILE *file) {
    return OR_FAIL(0, fwrite(items, size, count, file));
}

WRAP(int, open, const char *path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    const mode_t mode = flags & O_CREAT ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    return OR_FAIL(-1, open(path, flags, mode));
}

WRAP(int, posix_spawn, pid_t *child, const char *path, const posix_spawn_file_actions_t *actions,
     const posix_spawnattr_t *attributes, char *const *arguments, char *const *environment) {
    return OR_FAIL(EAGAIN, posix_spawn(child, path, actions, attributes, arguments, environment));
}

/* A real failure, so that dlerror has something to say. */
WRAP(void *, dlopen, const char *path, int flags) {
    return __real_dlopen(strikes(FAULT_FILE) ? "/dev/null" : path, flags);
}

/* A file is closed even if that fails. */
WRAP(int, close, int file) { return __real_close(file) != 0 || strikes(FAULT_FILE) ? -1 : 0; }
WRAP(int, fclose, FILE *file) { return __real_fclose(file) != 0 || strikes(FAULT_FILE) ? EOF : 0; }

/* ---- Control ---- */

static bool driver_call_fails(void) { return strikes(FAULT_DRIVER); }

void fault_plant(struct fault fault) {
    if (fault.kind == FAULT_SQLITE_ALLOCATION && !sqlite_methods.xMalloc) take_over_sqlite_allocator();
    if (fault.kind == FAULT_DRIVER) rig.stand_in->fail_calls(driver_call_fails);
    planted = fault;
    operations = 0;
    is_armed = false;
}

void fault_arm(bool armed) { is_armed = armed; }

bool fault_has_struck(void) { return planted.turn > 0 && operations >= planted.turn; }

bool fault_lasts(void) { return planted.lasts; }

int64_t live_blocks(void) { return blocks; }
