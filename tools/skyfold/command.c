/* The options and the helpers that subcommands share. */
#include "command.h"

#include <stdlib.h>
#include <string.h>

const char *const inter_node_names[] = {"auto", "mpi", "ring", "nccl", NULL};

static const char *const waiting_names[] = {"sleep", "spin", NULL};

#define FIELD(name) offsetof(shared_settings, name)
static const option shared_options[SHARED_OPTION_COUNT] = {
    {"backend", "NAME", "where to compute; auto, the default, takes a GPU if there is one", parse_choice,
     FIELD(backend), backend_names},
    {"threads", "N", "threads per rank (default: the rank's cores)", parse_threads, FIELD(threads), NULL},
    {"inter-node", "METHOD", "what follows the ring inside each node (default: auto)", parse_choice,
     FIELD(inter_node), inter_node_names},
    {"energy", NULL, "measure joules, where the nodes have meters", parse_switch, FIELD(energy), NULL},
    {"report", "FILE", "write counts, times and memory as JSON", parse_text, FIELD(report), NULL},
    {"quiet", NULL, "print only warnings and errors", parse_switch, FIELD(quiet), NULL},
    {"waiting", "HOW", "how a rank waits for others (default: sleep, which saves energy)", parse_choice,
     FIELD(waiting), waiting_names},
    {"json", "FILE", "also write the results as JSON", parse_text, FIELD(report), NULL},
};

void list_shared_options(const command *chosen, option *table)
{
    for (int i = 0; i < SHARED_OPTION_COUNT; i++)
        if (chosen->shared & 1U << i)
            *table++ = shared_options[i];
    *table = (option){0};
}

void say(session *run, const char *format, ...)
{
    if (run->layout->rank != 0 || run->shared.quiet)
        return;
    monitor_start_line(&run->monitor, stdout);
    va_list arguments;
    va_start(arguments, format);
    vprintf(format, arguments);
    va_end(arguments);
    putchar('\n');
    fflush(stdout);
}

static int ascending(const void *a, const void *b)
{
    const double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

double sort_for_median(double *numbers, int count)
{
    qsort(numbers, count, sizeof *numbers, ascending);
    return (numbers[(count - 1) / 2] + numbers[count / 2]) / 2;
}
