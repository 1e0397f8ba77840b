/* The skyfold command: finds the subcommand, parses its options, makes the team, and reports failure once. */
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <skyfold/gpu.h>

#include "command.h"
#include "json.h"

/* Defined for a program that is one of the commands by itself. */
#ifndef IMPLIED_COMMAND
#define IMPLIED_COMMAND NULL
#endif

enum {
    EXIT_USAGE = 2
};

extern const command image_command, predict_command, wsclean_command, info_command, simulate_radio_command,
    solar_command, simulate_solar_command, bench_scatter_command, bench_reduce_command, energy_command,
    check_command;

/* In the order that help lists them. */
static const command *const commands[] = {
    &image_command,          &predict_command, &wsclean_command,        &info_command,
    &simulate_radio_command, &solar_command,   &simulate_solar_command, &bench_scatter_command,
    &bench_reduce_command,   &energy_command,  &check_command,          NULL};

static pthread_t main_thread;

/* The library holds these signals back in the calling thread while a temporary file has a name, so no other
 * thread may act on them. */
static void end_in_main_thread(int number)
{
    if (pthread_equal(pthread_self(), main_thread))
        signal(number, SIG_DFL);
    pthread_kill(main_thread, number);
}

static void set_up_signals(void)
{
    static const int endings[] = {SIGHUP, SIGINT, SIGTERM};
    main_thread = pthread_self();
    for (size_t i = 0; i < sizeof endings / sizeof *endings; i++) {
        struct sigaction action;
        if (sigaction(endings[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaction(endings[i],
                      &(struct sigaction){.sa_handler = end_in_main_thread, .sa_flags = SA_RESTART}, NULL);
    }
    signal(SIGXFSZ, SIG_IGN); /* a write beyond `ulimit -f` then fails like any other */
}

static char *quote_command_line(char *const *words)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789%+,-./:=@_";
    char *line = NULL;
    size_t length;
    FILE *stream = open_memstream(&line, &length);
    if (!stream)
        return NULL;
    fputs("skyfold", stream);
    for (; *words; words++) {
        const char *quote = **words && !(*words)[strspn(*words, plain)] ? "" : "'";
        fprintf(stream, " %s", quote);
        for (const char *letter = *words; *letter; letter++)
            *letter == '\'' ? fputs("'\\''", stream) : fputc(*letter, stream);
        fputs(quote, stream);
    }
    fclose(stream);
    return line;
}

static bool asks_for_help(char *const *words)
{
    for (; *words && strcmp(*words, "--") != 0; words++)
        if (strcmp(*words, "--help") == 0 || strcmp(*words, "-h") == 0)
            return true;
    return false;
}

/* Takes a command's name off `arguments`. Gives no command for the first of two words if help is wanted. */
static skf_status find_command(word_list *arguments, bool wants_help, const command **found)
{
    char endings[128] = "";
    const char *first = arguments->words[0], *second = arguments->words[1];
    const size_t length = strlen(first);
    for (const command *const *entry = commands; *entry; entry++) {
        const char *name = (*entry)->name;
        if (strcspn(name, " ") != length || strncmp(name, first, length) != 0)
            continue;
        const int words = name[length] ? 2 : 1;
        if (words == 1 || (second && strcmp(name + length + 1, second) == 0)) {
            *found = *entry;
            *arguments = (word_list){arguments->words + words, arguments->count - words};
            return skf_ok();
        }
        const size_t used = strlen(endings);
        snprintf(endings + used, sizeof endings - used, "%s%s", used ? " or " : "", name + length + 1);
    }
    if (!endings[0])
        return skf_fail(SKF_ERROR_ARGUMENT, "unknown command '%s'; skyfold --help lists them", first);
    return wants_help ? skf_ok() : skf_fail(SKF_ERROR_ARGUMENT, "%s must be followed by %s", first, endings);
}

static skf_status parse_arguments(const command *chosen, word_list arguments, char **words, void *settings,
                                  session *run)
{
    option shared[SHARED_OPTION_COUNT + 1];
    list_shared_options(chosen, shared);
    if (chosen->set_defaults)
        chosen->set_defaults(settings);
    const option_group groups[] = {{chosen->options, settings}, {shared, &run->shared}};
    if (chosen->dialect)
        return chosen->dialect->parse(arguments, groups, words, run);
    SKF_TRY(parse_options(arguments, groups, 2, words, &run->operands));
    if (run->operands.count < chosen->least_operands)
        return skf_fail(SKF_ERROR_ARGUMENT, "%s needs %s; see skyfold %s --help", chosen->name,
                        chosen->operands, chosen->name);
    if (run->operands.count > chosen->most_operands)
        return skf_fail(SKF_ERROR_ARGUMENT, "unexpected argument '%s'; see skyfold %s --help",
                        run->operands.words[chosen->most_operands], chosen->name);
    return skf_ok();
}

static skf_status run_in_team(const command *chosen, void *settings, MPI_Comm world, session *run)
{
    int rank = 0;
    if (world != MPI_COMM_NULL)
        MPI_Comm_rank(world, &rank);
    run->observer =
        monitor_start(&run->monitor, chosen->stages, rank, run->shared.quiet, run->shared.log_time);

    skf_team_options options;
    skf_team_options_init(&options);
    options.inter_node = run->shared.inter_node;
    options.waiting = run->shared.waiting;
    SKF_TRY(skf_team_create(world, &options, &run->team));
    run->layout = skf_team_get_layout(run->team);
    /* A rank's pages lie by its share of the cores, which one that the launcher left unbound would leave. */
    skf_team_bind_thread(run->team, 0, 1);

    const char *report = rank == 0 ? run->shared.report : NULL;
    skf_status status = skf_team_agree(run->team, report ? check_json_output(report) : skf_ok());
    if (status.code == SKF_OK && options.inter_node == SKF_INTER_NODE_NCCL)
        status = skf_team_connect_nccl(run->team);
    if (status.code == SKF_OK) {
        if (chosen->shared & TAKES_ENERGY)
            metering_start(&run->monitor.metering, run->team, run->shared.energy);
        status = skf_team_agree(run->team, chosen->run(run, settings));
    }
    metering_free(&run->monitor.metering);
    monitor_clear_bar(&run->monitor);
    skf_team_destroy(run->team);
    return status;
}

/* Any call can be the one that runs into a limit which a batch system or a shell has set. */
static const char *name_limit(skf_status status)
{
    const bool lacks_room = status.code == SKF_ERROR_MEMORY || strstr(status.message, strerror(ENOMEM)) ||
                            strstr(status.message, strerror(EAGAIN));
    struct rlimit limit;
    if (lacks_room && getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY)
        return " (address space is limited by ulimit -v)";
    if (lacks_room && getrlimit(RLIMIT_DATA, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY)
        return " (address space is limited by ulimit -d)";
    return strstr(status.message, strerror(EMFILE)) ? " (see ulimit -n)" : "";
}

/* Prints a failure from one process, and gives the exit status. MPI is stopped only afterwards: that holds
 * the other ranks back, whose exit would make the launcher kill the one that prints. */
static int conclude(skf_status status, bool prints, int exit_status)
{
    if (status.code == SKF_OK && (fflush(stdout) != 0 || ferror(stdout)))
        status = skf_fail(SKF_ERROR_OUTPUT, "cannot write to standard output");
    if (status.code != SKF_OK && prints)
        fprintf(stderr, "skyfold: %s%s\n", status.message, name_limit(status));
    stop_mpi();
    if (status.code == SKF_OK)
        return exit_status;
    return status.code == SKF_ERROR_ARGUMENT ? EXIT_USAGE : EXIT_FAILURE;
}

/* Ranks share out one job, so with different arguments they would mix their files. */
static skf_status compare_command_lines(MPI_Comm world, char *const *words)
{
    uint64_t hash = EMPTY_HASH;
    for (; *words; words++)
        hash = hash_text(hash, *words);
    uint64_t common[] = {hash, ~hash}; /* the bits that all ranks have set, and have clear */
    if (world != MPI_COMM_NULL)
        MPI_Allreduce(MPI_IN_PLACE, common, 2, MPI_UINT64_T, MPI_BAND, world);
    if ((common[0] | common[1]) != UINT64_MAX)
        return skf_fail(SKF_ERROR_ARGUMENT,
                        "the ranks were given different command lines, but work on one job together; give "
                        "all the same arguments, or start each job by itself");
    return skf_ok();
}

static int refuse(skf_status status, char *const *whole_line)
{
    MPI_Comm world;
    start_mpi(MPI_UNDER_LAUNCHER, &world);
    const skf_status compared = compare_command_lines(world, whole_line);
    return conclude(compared.code == SKF_OK ? status : compared, launcher_rank() == 0, EXIT_USAGE);
}

/* Scripts look for the other program's words in either stream, so each log gets them, once. */
static void announce_failure(const dialect *spoken, const session *run, skf_status status)
{
    monitor stamper = {.stamps_lines = run->shared.log_time};
    struct stat out, err;
    if (fstat(STDOUT_FILENO, &out) == 0 && fstat(STDERR_FILENO, &err) == 0 &&
        (out.st_dev != err.st_dev || out.st_ino != err.st_ino)) {
        monitor_start_line(&stamper, stdout);
        printf("%s %s\n", spoken->failure_heading, status.message);
        fflush(stdout);
    }
    monitor_start_line(&stamper, stderr);
    fprintf(stderr, "%s\n", spoken->failure_heading);
    monitor_start_line(&stamper, stderr); /* for the message */
}

static int run_command(const command *chosen, word_list arguments, char *const *whole_line)
{
    char *command_line = quote_command_line(whole_line);
    char **words = calloc(3 * (size_t)arguments.count + 1, sizeof *words);
    void *settings = calloc(1, chosen->settings_size + 1);
    session run = {.command_line = command_line};
    skf_status status = command_line && words && settings
                            ? parse_arguments(chosen, arguments, words, settings, &run)
                            : skf_fail(SKF_ERROR_MEMORY, "out of memory for the command line");
    MPI_Comm world;
    const skf_status started = start_mpi(chosen->mpi, &world);
    const skf_status compared = compare_command_lines(world, whole_line);
    if (compared.code != SKF_OK)
        status = compared;
    if (status.code == SKF_OK)
        status = started.code == SKF_OK ? run_in_team(chosen, settings, world, &run) : started;
    free(settings);
    free(words);
    free(command_line);

    /* Without MPI the tasks cannot agree on a failure. The first gets a head start, in which most launchers
     * end the others; and wrong usage is the same for all. */
    const bool unheard = chosen->mpi == MPI_NEVER && status.code != SKF_OK && launcher_rank() != 0;
    if (unheard)
        sleep(2);
    const bool prints = launcher_rank() == 0 || (unheard && status.code != SKF_ERROR_ARGUMENT);
    if (status.code != SKF_OK && prints && chosen->dialect)
        announce_failure(chosen->dialect, &run, status);
    return conclude(status, prints, run.exit_status);
}

/* Answers a request for help, the version or the description. */
static int inform(const command *chosen, const char *word)
{
    if (launcher_rank() != 0)
        return EXIT_SUCCESS;
    if (chosen && chosen->dialect)
        chosen->dialect->print_help(chosen);
    else if (chosen)
        print_help(chosen);
    else if (strcmp(word, "--version") == 0)
        puts("skyfold " SKF_VERSION);
    else if (strcmp(word, "--describe") == 0)
        print_description(commands);
    else
        print_overview(commands, word[0] == '-' ? "" : word);
    return conclude(skf_ok(), true, EXIT_SUCCESS);
}

int main(int argc, char **argv)
{
    set_up_signals();
    char *const implied = IMPLIED_COMMAND;
    word_list line = {argv + 1, argc - 1};
    if (implied && argc > 0) {
        argv[0] = implied;
        line = (word_list){argv, argc};
    }
    if (line.count < 1)
        return refuse(skf_fail(SKF_ERROR_ARGUMENT, "a command is needed; skyfold --help lists them"),
                      argv + argc);

    const int skipped = strcmp(line.words[0], "help") == 0;
    word_list arguments = {line.words + skipped, line.count - skipped};
    const char *first = arguments.count ? arguments.words[0] : "--help";
    const bool wants_help = skipped || asks_for_help(arguments.words);
    if (strcmp(first, "--version") == 0 || strcmp(first, "--describe") == 0 || (wants_help && *first == '-'))
        return inform(NULL, first);

    const command *chosen = NULL;
    const skf_status status = find_command(&arguments, wants_help, &chosen);
    if (status.code != SKF_OK)
        return refuse(status, line.words);
    return chosen && !wants_help ? run_command(chosen, arguments, line.words) : inform(chosen, first);
}
