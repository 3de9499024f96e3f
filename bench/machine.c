#include "bench/machine.h"

#include <errno.h>
#include <glob.h>
#include <link.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/arithmetic.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/memory.h"
#include "context/team.h"

static double least_seconds(int attempts, int threads, int64_t items,
                            void (*work)(const void *job, int64_t item, int worker), const void *job) {
    double least = INFINITY;
    for (int attempt = 0; attempt < attempts; attempt++) {
        const double start = clock_seconds();
        team_run(&(struct team){.threads = threads}, items, work, job);
        least = fmin(least, clock_seconds() - start);
    }
    return least;
}

/* Many short attempts, so that one of them has the cores to itself. */
enum { PEAK_ATTEMPTS = 200, PEAK_ROUNDS = 1 << 20 };

static void spin(const void *job, int64_t item, int worker) {
    (void)item, (void)worker;
    (void)((const struct cpu_kernels *)job)->peak(PEAK_ROUNDS);
}

double machine_peak(const struct cpu *cpu, int threads) {
    const double flops = threads * cpu->kernels->peak(PEAK_ROUNDS);
    return flops / least_seconds(PEAK_ATTEMPTS, threads, threads, spin, cpu->kernels);
}

enum { COPY_ATTEMPTS = 8, COPY_PIECES = 64, COPY_PIECE_BYTES = 4 << 20 };

static void copy_piece(const void *job, int64_t item, int worker) {
    (void)worker;
    char *piece = (char *)job + 2 * item * COPY_PIECE_BYTES;
    memcpy(piece, piece + COPY_PIECE_BYTES, COPY_PIECE_BYTES);
}

double machine_bandwidth(int threads) {
    const size_t bytes = (size_t)2 * COPY_PIECES * COPY_PIECE_BYTES;
    void *memory = memory_allocate_buffer(bytes);
    if (!memory) return NAN;
    memset(memory, 1, bytes);
    const double seconds = least_seconds(COPY_ATTEMPTS, threads, COPY_PIECES, copy_piece, memory);
    memory_free(memory);
    return (double)bytes / seconds;
}

/* The second number in a thread's schedstat is its time on the run queue, in nanoseconds. */
static double thread_seconds_waited(const char *schedstat) {
    FILE *file = fopen(schedstat, "r");
    if (!file) return 0;
    char line[128];
    const char *second = fgets(line, sizeof line, file) ? strchr(line, ' ') : NULL;
    (void)fclose(file);
    return second ? 1e-9 * strtod(second, NULL) : 0;
}

double machine_seconds_waited(void) {
    glob_t files = {0};
    double seconds = 0;
    if (glob("/proc/self/task/*/schedstat", 0, NULL, &files) == 0)
        for (size_t i = 0; i < files.gl_pathc; i++) seconds += thread_seconds_waited(files.gl_pathv[i]);
    globfree(&files);
    return seconds;
}

struct runtimes {
    const char *paths[2];
    size_t count;
};

static int note_runtime(struct dl_phdr_info *object, size_t size, void *data) {
    (void)size;
    static const char *const names[] = {"/libgomp", "/libomp.", "/libomp-", "/libiomp"};
    struct runtimes *runtimes = data;
    const char *file = strrchr(object->dlpi_name, '/');
    for (size_t i = 0; file && i < COUNT_OF(names); i++)
        if (strstr(file, names[i])) runtimes->paths[runtimes->count++] = object->dlpi_name;
    return runtimes->count == COUNT_OF(runtimes->paths);
}

convoy_status machine_check_openmp(void) {
    struct runtimes runtimes = {0};
    if (!dl_iterate_phdr(note_runtime, &runtimes)) return CONVOY_OK;
    return FAIL(CONVOY_UNSUPPORTED,
                "two OpenMP runtimes are loaded, %s and %s, which would slow each other down: build with the "
                "compiler whose runtime the rival uses",
                runtimes.paths[0], runtimes.paths[1]);
}

bool machine_create_folder(struct path *folder) {
    const char *parent = getenv("TMPDIR");
    if (!parent || !*parent) parent = P_tmpdir;
    if (path_join(folder, parent, "convoy-bench-XXXXXX") && mkdtemp(folder->text)) return true;
    folder->text[0] = '\0';
    return FAIL(false, "could not create a folder in %s: %s", parent, strerror(errno));
}
