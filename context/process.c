#include "context/process.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdbool.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text/append.h"

enum { POLL_MILLISECONDS = 2 };

/* Gives the child a process group that can be killed whole, and none of the host's signal settings: a
 * compiler that inherited an ignored SIGCHLD could not wait for its own assembler. */
static void isolate(posix_spawnattr_t *attributes) {
    sigset_t none;
    sigset_t all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_setsigmask(attributes, &none);
    posix_spawnattr_setsigdefault(attributes, &all);
    posix_spawnattr_setflags(attributes,
                             POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
}

/* Returns 0 or an error number. Of the preparations, only adding an action allocates, and so can fail. */
static int spawn(const char *const *arguments, int output, pid_t *child) {
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    isolate(&attributes);
    int error = posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    if (!error) error = posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
    if (!error) error = posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    if (!error)
        error = posix_spawn(child, arguments[0], &actions, &attributes, (char *const *)arguments, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

/* Waits a moment for output, and keeps what fits. Sets the descriptor to -1, which poll skips, at its end. */
static void collect(struct pollfd *source, struct process_output *output) {
    if (poll(source, 1, POLL_MILLISECONDS) <= 0) return;
    char chunk[4 * sizeof output->text];
    const ssize_t count = read(source->fd, chunk, sizeof chunk);
    if (count == 0) source->fd = -1;
    if (count > 0) APPEND(output->text, "%.*s", (int)count, chunk);
}

/* False if time ran out. It watches the child and not the end of the pipe, which never comes if another of
 * the host's threads has forked meanwhile. */
static bool await(pid_t child, int pipe_end, double deadline, struct process_output *output, int *status) {
    struct pollfd source = {.fd = pipe_end, .events = POLLIN};
    for (;;) {
        const bool ended = waitpid(child, status, WNOHANG) != 0;
        collect(&source, output);
        if (ended) return true;
        if (clock_seconds() > deadline) break;
    }
    (void)kill(-child, SIGKILL);
    while (waitpid(child, status, 0) < 0 && errno == EINTR) continue;
    return false;
}

convoy_status process_run(const char *const *arguments, double seconds, struct process_output *output) {
    const char *program = arguments[0];
    output->text[0] = '\0';
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return FAIL(CONVOY_UNSUPPORTED, "could not start %s: %s", program, strerror(errno));
    pid_t child = 0;
    int status = 0;
    const int error = spawn(arguments, ends[1], &child);
    (void)close(ends[1]);
    const bool ended = !error && await(child, ends[0], clock_seconds() + seconds, output, &status);
    (void)close(ends[0]);

    for (size_t end = strlen(output->text); end > 0 && output->text[end - 1] == '\n'; end--)
        output->text[end - 1] = '\0';
    if (error) return FAIL(CONVOY_UNSUPPORTED, "could not start %s: %s", program, strerror(error));
    if (!ended) return FAIL(CONVOY_UNSUPPORTED, "%s did not finish within %g s", program, seconds);
    if (status == 0) return CONVOY_OK;
    const bool exited = WIFEXITED(status);
    return FAIL(CONVOY_UNSUPPORTED, "%s ended with %s %d%s%.*s", program, exited ? "status" : "signal",
                exited ? WEXITSTATUS(status) : WTERMSIG(status), output->text[0] ? ": " : "",
                process_first_line(output), output->text);
}
