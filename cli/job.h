/* What the commands that work through a list of problems share: reading it, a context, plans, and the parts
 * of the output that are the same for all. */
#ifndef CONVOY_CLI_JOB_H
#define CONVOY_CLI_JOB_H

#include "cli/command.h"
#include "find/choice.h"
#include "frontend/describe.h"
#include "frontend/table.h"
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
 * command does. Then prints a summary or the JSON, and gives the exit status. */
enum exit_status job_run(const struct options *options, bool plans, convoy_status (*work)(struct job *job),
                         void *data);

convoy_plan_options job_plan_options(const struct job *job, const struct workload_entry *entry);

/* A problem between job_plan and job_finish. */
struct planned {
    const struct workload_entry *entry;
    cJSON *object;     /* its JSON, or null */
    convoy_plan *plan; /* null after a failure */
    double seconds;
    convoy_candidate choice;
};

/* Shows an entry as the one in progress, plans it, and adds both to the JSON. */
convoy_status job_plan(struct job *job, size_t index, struct planned *planned);

/* Follows every job_plan. `status` is that of all the work on the problem. */
void job_finish(struct job *job, const struct planned *planned, convoy_status status);

/* Counts a failed problem and tells of it on standard error. */
void job_fail(struct job *job, const struct workload_entry *entry, const char *error);

/* Adds it to the JSON, and gives its object. */
cJSON *job_add_problem(struct job *job, const struct workload_entry *entry);

#endif
