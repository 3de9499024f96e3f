/* The commands, options, JSON keys and variables that people's scripts use. These lists only grow. */
#include <stdio.h>
#include <stdlib.h>

#include "base/arithmetic.h"
#include "base/environment.h"
#include "test/cli/program.h"

#define LAYER " conv -n 1 -c 8 -H 6 -W 6 -k 8 -F 1"

/* ---- Options ---- */

#define DEVICE " --json --device cpu --threads 1"
#define INPUT \
    " --layout nchw --layout nhwc --layout ncdhw --layout ndhwc --batch 2 --constant-filter --shape x=1x3" \
    " --dtype=f32 --dtype=f16 --dtype=bf16 --dtype=f64 --dtype=i8 --dtype=u8" \
    " --pass=forward --pass=backward-data --pass=backward-filter --pass=all"
#define PLANNING " --workspace-limit=64MiB --solver=cpu.naive"

/* Each option and its value is checked before --help is reached, which then spares the work. */
static void every_command_takes_its_options(void **state) {
    (void)state;
    const char *const commands[] = {"problems" DEVICE INPUT " --help",
                                    "run" DEVICE INPUT PLANNING " --find-mode=fast --deterministic --help",
                                    "find" DEVICE INPUT PLANNING " --find-mode=7 --deterministic --help",
                                    "tune" DEVICE INPUT PLANNING
                                    " --budget=10m --report=a --db=b --mpi --help",
                                    "db --json --db a --dry-run --help",
                                    "solvers --json --help",
                                    "doctor" DEVICE " --help",
                                    "--help",
                                    "-h",
                                    "--version"};
    for (size_t i = 0; i < COUNT_OF(commands); i++) assert_mentions(convoy(0, commands[i])->out, "convoy ");
    convoy(2, "run --layout sideways --help");
}

/* ---- JSON ---- */

static const char *type_of(const cJSON *value) {
    if (cJSON_IsString(value)) return "text";
    if (cJSON_IsNumber(value)) return "number";
    if (cJSON_IsBool(value)) return "flag";
    if (cJSON_IsArray(value)) return "array";
    return cJSON_IsObject(value) ? "object" : "nothing";
}

/* `keys` has words of key:type, for the object at `path`. */
static void assert_keys(const struct result *result, const char *path, const char *keys) {
    char key[64], type[16];
    for (int used = 0; sscanf(keys, " %63[^:]:%15s%n", key, type, &used) == 2; keys += used) {
        const char *found = type_of(json_at(json_at(result->json, path), key));
        if (strcmp(found, type) != 0)
            fail_msg("%s/%s was %s, but is %s in:\n%s", path, key, type, found, result->out);
    }
    assert_string_equal(keys, "");
}

#define CHOICE "solver:text configuration:text origin:text workspace:number"

static const struct result *run_job(int expected, const char *arguments) {
    const struct result *result = convoy(expected, arguments);
    assert_keys(result, "problems/0",
                "command:text count:number pass:text dtype:text x:array w:array y:array");
    assert_keys(result, "stats",
                "searches:number timed:number compiles:number db_hits:number neighbour_hits:number");
    assert_keys(result, "input", "skipped:number errors:number");
    return result;
}

static void the_commands_on_problems_keep_their_keys(void **state) {
    (void)state;
    run_job(0, "problems --json" LAYER);

    const struct result *result = run_job(0, "run --json" LAYER);
    assert_keys(result, "", "device:text");
    assert_keys(result, "problems/0", CHOICE " plan_ms:number run_ms:number gflops:number verified:flag");
    assert_keys(run_job(1, "run --json --solver gpu.naive" LAYER), "problems/0", "error:text verified:flag");

    result = run_job(0, "find --json" LAYER);
    assert_keys(result, "problems/0", CHOICE " plan_ms:number");
    assert_keys(result, "problems/0/candidates/0", CHOICE " run_ms:number estimate_ms:number");
    assert_keys(result, "problems/0/declined/0", "solver:text reason:text");

    result = run_job(0, "tune --json --solver cpu.naive" LAYER);
    assert_keys(result, "problems/0", CHOICE " state:text plan_ms:number run_ms:number");
    assert_keys(result, "problems/0/before", CHOICE " run_ms:number");
    assert_keys(result, "tuning",
                "ending:text seconds:number ranks:number tuned:number already_tuned:number not_reached:number"
                " before_ms:number after_ms:number gain:number gain_uncertainty:number busy_seconds:number");
    assert_keys(run_job(1, "tune --json --solver gpu.naive" LAYER), "problems/0", "error:text state:text");
}

#define RECORD_COUNTS "path:text records:number stale:number invalid:number"
#define EFFORTS "records:number reduced:number normal:number tuned:number"
#define INTAKE "path:text added:number replacing:number outdone:number invalid:number failed_files:number"

/* test/db/format_test.c has the keys of the records. */
static void the_actions_on_a_find_db_keep_their_keys(void **state) {
    (void)state;
    convoy(0, "find" LAYER);
    assert_keys(convoy(0, "db list --json"), "", "application:text format:number records:array");
    assert_keys(convoy(0, "db export --json out.json"), "", "path:text records:number");
    assert_keys(convoy(0, "db import --json --db other.sqlite out.json"), "", INTAKE);
    assert_keys(convoy(0, "db merge --json other.sqlite"), "", INTAKE);
    assert_keys(convoy(0, "db prune --json"), "", RECORD_COUNTS " deleted:number");
    assert_keys(convoy(0, "db check --json"), "", RECORD_COUNTS " ok:flag");
    assert_keys(convoy(1, "db check --json out.json"), "", "path:text ok:flag error:text");

    const struct result *result = convoy(0, "db stats --json");
    assert_keys(result, "", RECORD_COUNTS " format:number bytes:number candidates:number");
    assert_keys(result, "devices/0", EFFORTS " backend:text architecture:text model:text units:number");
    assert_keys(result, "winners/0", EFFORTS " solver:text");
}

static void solvers_and_doctor_keep_their_keys(void **state) {
    (void)state;
    const struct result *result = convoy(0, "solvers --json");
    assert_keys(result, "solvers/0",
                "name:text summary:text revision:number declines_if:object last_resort:flag on_request:flag");
    assert_keys(result, "solvers/0/configurations/0", "name:text tuning_only:flag");
    result = convoy(0, "doctor --json");
    assert_keys(result, "", "ok:flag");
    assert_keys(result, "findings/0", "topic:text state:text detail:text");
}

/* ---- Variables ---- */

/* A context refuses nonsense in each of these, which shows that it reads them. */
static void a_context_takes_its_variables_and_their_values(void **state) {
    (void)state;
    static const char *const variables[][16] = {
        {"CONVOY_DEVICE", "auto", "cpu"},
        {"CONVOY_BACKENDS", "cuda,hip,cpu"},
        {"CONVOY_PEER_MASK", "3", "0x3"},
        {"CONVOY_NCCL", "auto", "off", "require", "require-ofi"},
        {"CONVOY_NUM_THREADS", "2"},
        {"CONVOY_MAX_ISA", "avx512", "avx2", "neon", "portable"},
        {"CONVOY_FIND_MODE", "NORMAL", "FAST", "HYBRID", "FAST_HYBRID", "DYNAMIC_HYBRID", "TRUST_VERIFY",
         "TRUST_VERIFY_FULL", "fast", "1", "7"},
        {"CONVOY_FIND_BUDGET", "50ms", "2s"},
        {"CONVOY_FIND_ENFORCE", "NONE", "DB_UPDATE", "SEARCH", "SEARCH_DB_UPDATE", "DB_CLEAN", "1", "5"},
        {"CONVOY_SOLVERS", "cpu.naive", "-cpu.naive"},
        {"CONVOY_LOG", "none", "warning", "info", "debug"}};
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        const char *name = variables[i][0];
        for (const char *const *value = &variables[i][1]; *value; value++) {
            setenv(name, *value, 1);
            convoy_context_destroy(new_context(NULL));
        }
        convoy_context *context = NULL;
        setenv(name, "nonsense", 1);
        assert_error(convoy_context_create(NULL, &context), CONVOY_INVALID, name);
        unsetenv(name);
    }
}

static void the_other_variables_keep_their_names(void **state) {
    (void)state;
    assert_string_equal(variable_name(VARIABLE_CACHE_DIR), "CONVOY_CACHE_DIR");
    assert_string_equal(variable_name(VARIABLE_USER_DB), "CONVOY_USER_DB");
    assert_string_equal(variable_name(VARIABLE_SYSTEM_DB), "CONVOY_SYSTEM_DB");
    assert_string_equal(variable_name(VARIABLE_STALL_SECONDS), "CONVOY_STALL_SECONDS");
    assert_string_equal(variable_name(VARIABLE_TIMEOUT_SECONDS), "CONVOY_TIMEOUT_SECONDS");
    assert_string_equal(variable_name(VARIABLE_LOG_COMMANDS), "CONVOY_LOG_COMMANDS");
    assert_string_equal(variable_name(VARIABLE_CC), "CONVOY_CC");
    assert_string_equal(variable_name(VARIABLE_MIOPEN_FIND_MODE), "MIOPEN_FIND_MODE");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SANDBOXED(every_command_takes_its_options),
        SANDBOXED(the_commands_on_problems_keep_their_keys),
        SANDBOXED(the_actions_on_a_find_db_keep_their_keys),
        SANDBOXED(solvers_and_doctor_keep_their_keys),
        SANDBOXED(a_context_takes_its_variables_and_their_values),
        SANDBOXED(the_other_variables_keep_their_names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
