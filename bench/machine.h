/* What the benchmark needs to know about the machine and the process. */
#ifndef CONVOY_BENCH_MACHINE_H
#define CONVOY_BENCH_MACHINE_H

#include "context/cpu.h"
#include "db/private_folder.h"

/* The most FLOP/s that this many threads reach with multiply-adds on registers. */
double machine_peak(const struct cpu *cpu, int threads);

/* The most bytes a second that this many threads read and write when they copy memory. NaN if there is too
 * little. */
double machine_bandwidth(int threads);

/* How long this process's threads have been ready to run with no core free for them, in all. Gives 0 where
 * the kernel does not tell. */
double machine_seconds_waited(void);

/* Fails if the process holds two OpenMP runtimes: the idle threads of each would spin on the cores that the
 * other needs, and alternating calls would be many times slower than either alone. */
convoy_status machine_check_openmp(void);

/* Creates an empty folder under TMPDIR, or gives an empty path and sets the error text. */
bool machine_create_folder(struct path *folder);

#endif
