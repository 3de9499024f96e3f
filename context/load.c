#include "context/load.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

int64_t load_preemptions(void) {
    struct rusage usage = {0};
    (void)getrusage(RUSAGE_SELF, &usage);
    return usage.ru_nivcsw;
}

/* The second number of the file, in nanoseconds. 0 for a thread that has ended. */
static double waited_by(DIR *threads, const char *thread) {
    char path[NAME_MAX + sizeof "/schedstat"], text[96] = "";
    (void)snprintf(path, sizeof path, "%s/schedstat", thread);
    const int file = openat(dirfd(threads), path, O_RDONLY | O_CLOEXEC);
    if (file < 0) return 0;
    const char *blank = read(file, text, sizeof text - 1) > 0 ? strchr(text, ' ') : NULL;
    (void)close(file);
    return blank ? 1e-9 * (double)strtoll(blank, NULL, 10) : 0;
}

double load_waited_seconds(void) {
    DIR *threads = opendir("/proc/self/task");
    if (!threads) return 0;
    double seconds = 0;
    for (const struct dirent *entry; (entry = readdir(threads));)
        if (*entry->d_name != '.') seconds += waited_by(threads, entry->d_name);
    (void)closedir(threads);
    return seconds;
}
