#include "problem/driver/typos.h"

#include <assert.h>
#include <ctype.h>
#include <string.h>

#include "base/arithmetic.h"
#include "base/error.h"

static_assert(FIELDS <= 64, "a set of fields is 64 bits");

#define BIT(field) (UINT64_C(1) << (field))
#define TYPES "conv, convfp16, convbfp16 or convint8"

/* No bit for a flag that sets no field, or for null. */
static uint64_t bit_of(const struct driver_flag *flag) {
    return flag && flag < driver_flags + FIELDS ? BIT(flag - driver_flags) : 0;
}

/* ---- Within a command ---- */

void typing_note(struct typing *typing, const struct flag_word *given) {
    typing->repeated |= typing->fields & bit_of(given->flag);
    typing->fields |= bit_of(given->flag);

    if (given->spelling.length != 2 || !isalpha(given->flag->letter)) return;
    const char letter = (char)(given->flag->letter ^ ' ');
    const struct driver_flag *twin = driver_flag_named((struct driver_word){&letter, 1, false});
    int64_t value = 0;
    if (bit_of(twin) && word_to_integer(given->value, &value) && value > 0 && value != twin->fallback)
        typing->other_case[twin - driver_flags] = given->flag;
}

/* Of a height's field the width's, and the other way round. FIELDS for any other. */
static int other_axis(int field) {
    const int axis = (field - FIELD_IN_SIZE) % AXES;
    if (field < FIELD_IN_SIZE || field >= FIELD_LAYOUT || axis == DEPTH) return FIELDS;
    return axis == HEIGHT ? field + 1 : field - 1;
}

static bool has_no_effect(const struct driver_flag *flag, const struct driver_values *values) {
    return !bit_of(flag) || !driver_field_is_used(values, (int)(flag - driver_flags));
}

convoy_status typing_check(const struct typing *typing, const struct driver_values *values) {
    for (int field = 0; field < FIELDS; field++) {
        /* Whoever gives one of these gives the other too. */
        const int partner = field == FIELD_BATCH ? FIELD_IN_CHANNELS : other_axis(field);
        if (partner == FIELDS || values->given[field] || !driver_field_is_used(values, field)) continue;
        const struct flag_spelling absent = driver_flag_spelling(field);
        const struct driver_flag *slip = typing->other_case[field];
        if (slip && has_no_effect(slip, values) && (values->given[partner] || typing->other_case[partner]))
            return FAIL(
                CONVOY_INVALID,
                "-%c (--%s) has no effect on this layer, and %s is absent: correct its case, or give both",
                slip->letter, slip->name, absent.text);
        if (field != FIELD_BATCH && (typing->repeated & BIT(partner)))
            return FAIL(CONVOY_INVALID, "%s is given twice and %s is absent: correct one, or give %s too",
                        driver_flag_spelling(partner).text, absent.text, absent.text);
    }
    return CONVOY_OK;
}

/* ---- Flags outside any command ---- */

static bool suits(const struct driver_flag *flag, struct driver_word value) {
    int64_t number = 0;
    if (flag->kind == FLAG_NUMBER) return word_to_integer(value, &number);
    if (flag->kind == FLAG_NAME) return word_look_up(value, flag->names) != NULL;
    return value.length > 0 && !word_looks_like_flag(value);
}

/* A null `end` is that of the line. */
static struct driver_word word_before(const char **cursor, const char *end) {
    const struct driver_word word = word_next(cursor);
    return word.text && (!end || word.text < end) ? word : (struct driver_word){0};
}

/* The fields that the words up to the next shell operator would set. The first flag must be among the first
 * three words, and a bound on the others keeps the time linear. */
static uint64_t fields_ahead(const char *cursor, const char *end) {
    enum { FIRST_WORDS = 3, MOST_WORDS = 64 };
    uint64_t fields = 0;
    bool has_flag = false;
    for (int count = 0; count < (has_flag ? MOST_WORDS : FIRST_WORDS); count++) {
        const struct driver_word word = word_before(&cursor, end);
        if (!word.text || word_is_shell_operator(word)) break;
        has_flag |= word_looks_like_flag(word);
        const struct flag_word given = flag_word_split(word);
        const char *after = cursor;
        if (bit_of(given.flag) &&
            suits(given.flag, given.value.length ? given.value : word_before(&after, end)))
            fields |= bit_of(given.flag);
    }
    return fields;
}

static bool has_several(uint64_t fields) { return fields & (fields - 1); }

/* What is left of a flag or a number if a line breaks within or after it. */
static bool is_fragment(struct driver_word word) {
    int64_t number = 0;
    return word.text && (word_to_integer(word, &number) || driver_flag_named(word));
}

convoy_status typos_check_not_wrapped(const char *cursor, const char *end, uint64_t *fields) {
    const char *rest = cursor;
    struct driver_word word = word_before(&rest, end);
    for (int count = 0; count < 2 && is_fragment(word); count++) word = word_before(&rest, end);
    const struct flag_word first = flag_word_split(word);
    *fields = first.flag ? fields_ahead(cursor, end) : 0;
    if (!*fields) return CONVOY_OK;
    return FAIL(CONVOY_INVALID,
                "%.*s belongs to no command; if it continues the line above, end that one with \\",
                WORD_SHOWN(first.spelling));
}

/* ---- Misspelt names ---- */

/* Whether so many slips, each a character added, dropped, changed or swapped with the next, turn a word into
 * a name. The name has only small letters and digits. */
static bool is_within(int slips, const char *word, int length, const char *name) {
    for (; length > 0 && *name && (*word | ' ') == *name; length--) word++, name++;
    if (length == 0 || !*name) return length + (int)strlen(name) <= slips;
    if (slips == 0) return false;
    const bool is_swap = length > 1 && (word[0] | ' ') == name[1] && (word[1] | ' ') == name[0];
    return is_within(slips - 1, word + 1, length - 1, name) || is_within(slips - 1, word, length, name + 1) ||
           is_within(slips - 1, word + 1, length - 1, name + 1) ||
           (is_swap && is_within(slips - 1, word + 2, length - 2, name + 2));
}

bool typos_resembles_type(struct driver_word word) {
    for (const struct name *type = driver_operation_names; type->name; type++)
        if (strcmp(type->name, "conv") != 0 && is_within(2, word.text, word.length, type->name)) return true;
    return false;
}

/* As cnov, conv2d and conv_half do, but not convert. */
static bool resembles_conv(struct driver_word word) {
    const int stem = (int)strlen("conv");
    return is_within(1, word.text, word.length, "conv") || word_is(word, "convolution") ||
           (word_starts_with(word, "conv") && !isalpha((unsigned char)word.text[stem]));
}

/* Whether the flags give it away, whatever the word. Three other operators have these flags too. */
static bool heads_a_layer(struct driver_word word, uint64_t fields) {
    const uint64_t channels = BIT(FIELD_IN_CHANNELS) | BIT(FIELD_OUT_CHANNELS);
    const uint64_t sizes = BIT(FIELD_IN_SIZE + HEIGHT) | BIT(FIELD_IN_SIZE + WIDTH);
    const bool is_path =
        memchr(word.text, '/', (size_t)word.length) || memchr(word.text, '.', (size_t)word.length);
    return (fields & channels) == channels && (fields & sizes) && !is_path &&
           !word_starts_with(word, "CBAInfer") && !word_starts_with(word, "CAInfer") &&
           !word_starts_with(word, "rnn");
}

static convoy_status refuse_name(struct driver_word word) {
    return FAIL(CONVOY_INVALID, "\"%.*s\" is no type of convolution: write " TYPES, WORD_SHOWN(word));
}

convoy_status typos_check_operator(struct driver_word word, const char *cursor) {
    const bool is_slip =
        typos_resembles_type(word) || resembles_conv(word) || heads_a_layer(word, fields_ahead(cursor, NULL));
    return is_slip ? refuse_name(word) : CONVOY_OK;
}

/* At the start of a line, or after a prompt, a bullet, a label or a shell operator. */
static bool may_lead_command(struct driver_word before) {
    return !before.text || driver_is_program(before) || strchr("$#%>-*:;&|", before.text[before.length - 1]);
}

/* Even with the next word run into it. */
static bool mentions_program(struct driver_word word) {
    return memmem(word.text, (size_t)word.length, "MIOpenDriver", strlen("MIOpenDriver")) != NULL;
}

/* The less a word and its place look like the start of a command, the more its flags must. */
static convoy_status check_word(struct driver_word before, struct driver_word word, const char *cursor,
                                const char *end) {
    if (word_looks_like_flag(before) || word_looks_like_flag(word)) return CONVOY_OK; /* another program's */
    const bool leads = may_lead_command(before), is_program = mentions_program(word);
    const bool is_type = typos_resembles_type(word), is_conv = resembles_conv(word);
    const uint64_t fields = leads || is_program || is_type || is_conv ? fields_ahead(cursor, end) : 0;
    if (!fields) return CONVOY_OK;

    const struct driver_word next = word_before(&cursor, end);
    const bool flag_follows = word_looks_like_flag(next);
    const bool is_likely =
        heads_a_layer(word, fields) || (leads && has_several(fields) && (is_conv || is_type));
    if (is_program && flag_follows && has_several(fields))
        return FAIL(CONVOY_INVALID, "%.*s must be followed by " TYPES, WORD_SHOWN(word));
    if (driver_is_convolution(word))
        return is_likely ? FAIL(CONVOY_INVALID, "\"%.*s\" follows %.*s, but is no flag", WORD_SHOWN(next),
                                WORD_SHOWN(word))
                         : CONVOY_OK;
    const bool is_slip = flag_follows ? is_likely || is_type : is_likely && is_fragment(next);
    return is_slip ? refuse_name(word) : CONVOY_OK;
}

convoy_status typos_check_passed_over(const char *cursor, const char *end) {
    convoy_status status = CONVOY_OK;
    struct driver_word before = {0};
    for (struct driver_word word; status == CONVOY_OK && (word = word_before(&cursor, end)).text;
         before = word)
        status = check_word(before, word, cursor, end);
    return status;
}
