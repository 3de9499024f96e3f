#include "frontend/arguments.h"

#include <assert.h>
#include <getopt.h>
#include <inttypes.h>
#include <string.h>

#include "find/mode.h"
#include "frontend/terminal.h"
#include "problem/driver/words.h"

/* getopt_long gives a long option's row plus FIRST_ROW, which is no character. */
enum { OPERAND = 1, FIRST_ROW = 256, MOST_OPTIONS = 32 };

/* ---- Values ---- */

convoy_status option_switch(const struct option_row *row, const char *text, void *field) {
    (void)row, (void)text;
    *(bool *)field = true;
    return CONVOY_OK;
}

convoy_status option_text(const struct option_row *row, const char *text, void *field) {
    (void)row;
    *(const char **)field = text;
    return CONVOY_OK;
}

convoy_status option_integer(const struct option_row *row, const char *text, void *field) {
    int64_t *value = field;
    const struct driver_word word = {text, (int)strlen(text), false};
    if (word_to_integer(word, value) && *value >= row->least && *value <= row->most) return CONVOY_OK;
    return FAIL(CONVOY_INVALID, "%s is \"%.100s\", but must be a whole number from %" PRId64 " to %" PRId64,
                row->name, text, row->least, row->most);
}

convoy_status option_name(const struct option_row *row, const char *text, void *field) {
    return name_parse(row->names, row->name, text, field);
}

convoy_status option_find_mode(const struct option_row *row, const char *text, void *field) {
    return mode_parse(row->name, text, field);
}

/* ---- The arguments ---- */

static bool is_taken(const struct option_row *row, unsigned groups) {
    return !row->groups || (row->groups & groups);
}

const struct option_row *option_named(const struct option_row *table, const char *text) {
    if (strcmp(text, "-h") == 0) text = "--help";
    const struct driver_word name = {text, (int)strcspn(text, "="), false};
    for (const struct option_row *row = table; row->help; row++)
        if (row->name && word_is(name, row->name)) return row;
    return NULL;
}

static convoy_status refuse_unknown(const struct syntax *syntax, const char *word) {
    if (!optopt) return FAIL(CONVOY_INVALID, "there is no option %.100s", word);
    return FAIL(CONVOY_INVALID, "there is no option -%c%s", optopt,
                syntax->short_option_hint ? syntax->short_option_hint : "");
}

/* `key` is what getopt_long has just given. An option where a value belongs means that the value was
 * forgotten. */
static convoy_status read_option(const struct syntax *syntax, const struct option_row *row, int key,
                                 void *options) {
    if (!is_taken(row, syntax->groups))
        return FAIL(CONVOY_INVALID, "this command does not take %s", row->name);
    if (key == '?') return FAIL(CONVOY_INVALID, "%s takes no value", row->name);
    if (row->value && (key == ':' || !*optarg || option_named(syntax->table, optarg)))
        return FAIL(CONVOY_INVALID, "%s needs a value: %s", row->name, row->help);
    return row->read(row, optarg, (char *)options + row->offset);
}

convoy_status arguments_read(const struct syntax *syntax, int argc, char **argv, void *options,
                             struct operand_list *operands) {
    struct option known[MOST_OPTIONS + 1] = {0}, *end = known;
    for (const struct option_row *row = syntax->table; row->help; row++) {
        assert(end < known + MOST_OPTIONS);
        if (row->name)
            *end++ = (struct option){row->name + strlen("--"), row->value ? required_argument : no_argument,
                                     .val = FIRST_ROW + (int)(row - syntax->table)};
    }
    const struct option_row *help = option_named(syntax->table, "--help");
    *operands = (struct operand_list){.words = argv + 1};
    optind = 0; /* starts getopt afresh */
    for (int key; (key = getopt_long(argc, argv, "-:h", known, NULL)) != -1;) {
        if (key == OPERAND) {
            operands->words[operands->count++] = optarg;
            if (!syntax->starts_rest || !syntax->starts_rest(optarg, argv[optind])) continue;
            operands->rest = 1 + argc - optind;
            break;
        }
        const int meant = key == '?' || key == ':' ? optopt : key;
        if (key == '?' && meant < FIRST_ROW) return refuse_unknown(syntax, argv[optind - 1]);
        const struct option_row *row = key == 'h' ? help : &syntax->table[meant - FIRST_ROW];
        const convoy_status status = read_option(syntax, row, key, options);
        if (status != CONVOY_OK || row == help) return status;
    }
    while (optind < argc) operands->words[operands->count++] = argv[optind++];
    return CONVOY_OK;
}

void arguments_print_help(const struct option_row *table, unsigned groups) {
    enum { NAME_AND_VALUE_WIDTH = 22 };
    const char *heading = NULL; /* that waits for its first option */
    for (const struct option_row *row = table; row->help; row++) {
        if (!row->name) heading = row->help;
        if (!row->name || !is_taken(row, groups)) continue;
        if (heading) (void)putchar('\n');
        if (heading) terminal_print(stdout, STYLE_BOLD, "%s:\n", heading);
        heading = NULL;
        terminal_print(stdout, STYLE_PLAIN, "  %s %-*s %s\n", row->name,
                       NAME_AND_VALUE_WIDTH - (int)strlen(row->name), row->value ? row->value : "",
                       row->help);
    }
}
