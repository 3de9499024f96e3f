/* The convoy program: picks a command, reads its options and runs it. */
#include <signal.h>
#include <string.h>

#include "cli/command.h"
#include "frontend/terminal.h"

static const struct command *const commands[] = {&problems_command, &run_command, &find_command,
                                                 &tune_command,     &db_command,  &solvers_command,
                                                 &doctor_command,   NULL};

static void print_overview(FILE *stream) {
    terminal_print(stream, STYLE_BOLD, "Usage:");
    (void)fputs(" convoy COMMAND [OPTION]... [FILE... | - | DRIVER COMMAND]\n\n"
                "Finds the fastest way to compute each convolution of a network, and remembers it.\n\n",
                stream);
    terminal_print(stream, STYLE_BOLD, "Commands:\n");
    for (size_t i = 0; commands[i]; i++)
        terminal_print(stream, STYLE_PLAIN, "  %-9s %s\n", commands[i]->name, commands[i]->summary);
    (void)fputs("\nFor example:\n"
                "  convoy run --layout nhwc workloads/resnet50.txt\n"
                "  convoy find conv -n 8 -c 64 -H 56 -W 56 -k 64 -y 3 -x 3 -p 1 -q 1 -F 1\n\n"
                "'convoy COMMAND --help' tells more, and 'convoy --version' gives the version.\n",
                stream);
}

static void print_command_help(const struct command *command) {
    terminal_print(stdout, STYLE_BOLD, "Usage:");
    const char *input = command->option_groups & OPTIONS_INPUT ? " FILE... | - | DRIVER COMMAND" : "";
    (void)printf(" convoy %s [OPTION]...%s\n\n%s", command->name,
                 command->operands ? command->operands : input, command->description);
    arguments_print_help(option_table, command->option_groups);
}

static const struct command *command_named(const char *name) {
    for (size_t i = 0; commands[i]; i++)
        if (strcmp(commands[i]->name, name) == 0) return commands[i];
    return NULL;
}

static enum exit_status refuse_command(const char *name) {
    if (name[0] == '-')
        terminal_error("a command must come before %s", name);
    else
        terminal_error("there is no command \"%s\"", name);
    print_overview(stderr);
    return EXIT_USAGE;
}

static enum exit_status start_command(const struct command *command, int count, char **arguments) {
    struct options options;
    if (options_parse(count, arguments, command->option_groups, &options) != CONVOY_OK)
        return command_refuse(CONVOY_INVALID);
    if (!options.help) return command->run(&options);
    print_command_help(command);
    return EXIT_DONE;
}

static enum exit_status dispatch(int count, char **arguments) {
    if (count < 1) {
        print_overview(stderr);
        return EXIT_USAGE;
    }
    const char *first = arguments[0];
    if (strcmp(first, "--version") == 0) {
        (void)printf("convoy %s\n", convoy_version());
        return EXIT_DONE;
    }
    if (strcmp(first, "--help") == 0 || strcmp(first, "-h") == 0 || strcmp(first, "help") == 0) {
        const struct command *topic = count > 1 ? command_named(arguments[1]) : NULL;
        if (topic)
            print_command_help(topic);
        else
            print_overview(stdout);
        return EXIT_DONE;
    }
    const struct command *command = command_named(first);
    if (!command) return refuse_command(first);
    const enum exit_status status = start_command(command, count, arguments);
    if (status == EXIT_USAGE) terminal_print(stderr, STYLE_PLAIN, "See 'convoy %s --help'.\n", command->name);
    return status;
}

int main(int argc, char **argv) {
    /* Whole lines, so that the messages of processes that share a terminal do not mix. */
    (void)setvbuf(stderr, NULL, _IOLBF, BUFSIZ);
    (void)signal(SIGXFSZ, SIG_IGN); /* a write past ulimit -f then fails like any other */
    const enum exit_status status = dispatch(argc - 1, argv + 1);
    return terminal_flush() ? (int)status : EXIT_FAILED;
}
