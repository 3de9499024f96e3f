#include "problem/driver/marks.h"

#include <ctype.h>
#include <string.h>

/* A bound on the depth keeps the time linear. */
enum { MOST_OPEN = 8 };

/* A mark of Markdown may be repeated, as in **bold**. */
struct mark {
    char *text;
    size_t length;
};

struct open_marks {
    struct mark items[MOST_OPEN]; /* the innermost is last */
    int count;
};

static bool is_blank(char c) { return (unsigned char)c <= ' '; }

static char closer_of(char opener) { return (char)(opener == '(' ? ')' : opener == '[' ? ']' : opener); }

/* As in Markdown, a mark leans on the text that it encloses. That tells it from an apostrophe, a bullet, and
 * the underscore in a name. */
static bool may_open(char before, struct mark mark) {
    return !strchr(")]", *mark.text) && !isalnum((unsigned char)before) && !is_blank(mark.text[mark.length]);
}

static bool may_close(char before, struct mark mark) {
    return !is_blank(before) && !isalnum((unsigned char)mark.text[mark.length]);
}

static void push(struct open_marks *open, struct mark mark) {
    if (open->count == MOST_OPEN) memmove(open->items, open->items + 1, (size_t)--open->count * sizeof mark);
    open->items[open->count++] = mark;
}

/* Takes the mark that this one closes, and drops those within, which nothing has closed. Null if there is
 * none. */
static struct mark pop(struct open_marks *open, struct mark closer) {
    for (int i = open->count - 1; i >= 0; i--)
        if (closer_of(*open->items[i].text) == *closer.text) {
            open->count = i;
            return open->items[i];
        }
    return (struct mark){0};
}

static void replace_pair(struct mark opener, struct mark closer,
                         bool (*is_command)(const char *, const char *)) {
    const char symbol = *closer.text;
    *closer.text = '\0';
    const bool encloses_command = is_command(opener.text + opener.length, closer.text + closer.length);
    *closer.text = symbol;
    if (!encloses_command) return;
    memset(opener.text, ' ', opener.length);
    memset(closer.text, ' ', closer.length);
    *closer.text = ';';
}

void driver_marks_replace(char *line, bool (*is_command)(const char *inside, const char *after)) {
    struct open_marks open = {0};
    for (char *text = line; (text = strpbrk(text, "\"'`*_()[]"));) {
        const char before = (char)(text > line ? text[-1] : ' ');
        const struct mark mark = {text, strchr("`*_", *text) ? strspn(text, (char[]){*text, '\0'}) : 1};
        text += mark.length;
        if (before == '-') continue; /* the flag -_ */
        const struct mark opener = may_close(before, mark) ? pop(&open, mark) : (struct mark){0};
        if (opener.text)
            replace_pair(opener, mark, is_command);
        else if (may_open(before, mark))
            push(&open, mark);
    }
}
