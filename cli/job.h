/* What the commands that work through a list of problems share: reading it, a context, plans, and the parts
 * of the output that are the same for all. */
#ifndef CONVOY_CLI_JOB_H
#define CONVOY_CLI_JOB_H

#include "cli/command.h"
#include "frontend/describe.h"
#include "frontend/json.h"
#include "frontend/workload.h"

struct job {
    const struct options *options;
    struct workload workload;
    convoy_context *context;    /* null unless the job plans */
    cJSON *document, *problems; /* only with --json */
    int64_t failures;           /* problems that failed */
    void *data;                 /* the command's own */
};

/* Reads the input, and lets `work` go through it and print what people see; `work` fails only if the whole
 * command does. Then prints the JSON, if that is wanted, and gives the exit status. */
enum exit_status job_run(const struct options *options, bool plans, convoy_status (*work)(struct job *job),
                         void *data);

convoy_plan_options job_plan_options(const struct job *job, const struct workload_entry *entry);

struct planned {
    convoy_plan *plan; /* for the caller to destroy; null after a failure */
    double seconds;
    convoy_candidate choice;
};

/* Shows the entry as the one in progress, and plans it. */
convoy_status job_plan(const struct job *job, const struct workload_entry *entry, struct planned *planned);

/* Counts a failed problem and tells of it on standard error. `object` is its JSON, or null. */
void job_fail(struct job *job, const struct workload_entry *entry, cJSON *object, const char *error);

/* Adds a problem to the JSON, and then how it was planned. */
cJSON *job_add_problem(struct job *job, const struct workload_entry *entry);
void job_add_plan(cJSON *object, const struct planned *planned);

/* One line for people: the numbers of problems and calls, what was left out, and what find did. */
void job_print_summary(const struct job *job);

/* Such as "user-db". */
const char *origin_name(int32_t origin);

#endif
