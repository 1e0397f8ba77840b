#include "runtime/context.h"

#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <sys/resource.h>
#include <unistd.h>

#include "runtime/numbers.h"

/* For each rank: the code of libraries not yet called, FFT plans, MPI's buffers and small tables. */
static const int64_t allowance = 24 << 20;

void(skf_context_options_init)(skf_context_options *options)
{
    SKF_SIZED_START(options, observer);
}

/* What the process has of address space, and in memory. */
static void measure_process(int64_t *mapped, int64_t *resident)
{
    FILE *file = fopen("/proc/self/statm", "re");
    if (!file || fscanf(file, "%" SCNd64 " %" SCNd64, mapped, resident) != 2)
        *mapped = *resident = 0;
    if (file)
        fclose(file);
    *mapped *= sysconf(_SC_PAGESIZE);
    *resident *= sysconf(_SC_PAGESIZE);
}

static skf_status start_budget(skf_context *self, int64_t given, bool counts_resident)
{
    given = given ? given : INT64_MAX;
    SKF_TRY(skf_combine_counts(self, &given, 1, SKF_MIN));
    int64_t available = self->layout->node_rank == 0 ? skf_memory_available() : 0, held = 0;
    SKF_TRY(skf_team_sum_in_node(self->team, &available));
    int64_t mapped, resident;
    struct rlimit limit;
    measure_process(&mapped, &resident);
    getrlimit(RLIMIT_AS, &limit);
    int64_t addressable = skf_max((int64_t)fmin((double)limit.rlim_cur, 0x1p50) - mapped, 0);
    SKF_TRY(skf_team_sum_in_node(self->team, &addressable));
    available = skf_min(available, addressable);
    SKF_TRY(skf_reserve(self, counts_resident ? resident : 0, &held));
    self->is_bound_given = counts_resident ? given <= held + available : given < INT64_MAX;
    self->bound = self->is_bound_given ? given : held + available / 10 * 9;
    return skf_reserve(self, counts_resident ? allowance : 0, &held);
}

static skf_status start(skf_context *self, skf_status status, const skf_context_options *options,
                        bool counts_resident)
{
    if (!self->team) {
        SKF_TRY(skf_team_create(MPI_COMM_NULL, NULL, &self->own_team));
        self->team = self->own_team;
    }
    self->layout = skf_team_get_layout(self->team);
    self->observer = options->observer;
    if (options->threads < 0 || options->threads > SKF_MAX_THREADS)
        status = skf_fail(SKF_ERROR_ARGUMENT, "%d threads were asked for; the limit is %d", options->threads,
                          SKF_MAX_THREADS);
    if (options->memory < 0)
        status = skf_fail(SKF_ERROR_ARGUMENT, "the memory limit is negative");
    if (status.code == SKF_OK)
        status = skf_pool_create(self->team, options->threads, &self->pool);
    SKF_TRY(skf_agree(self, status));
    skf_pool_watch(self->pool, options->is_interrupted, options->observer.context);
    return start_budget(self, options->memory, counts_resident);
}

/* `status` is this rank's so far. */
static skf_status create(skf_team *team, skf_status status, const skf_context_options *options,
                         bool counts_resident, skf_context **context)
{
    skf_context *self = *context = skf_alloc(1, sizeof *self);
    if (!self)
        return team ? skf_agree_on_memory(&(skf_context){.team = team}, false, "the context")
                    : skf_no_memory("the context");
    self->team = team;
    status = start(self, status, options, counts_resident);
    if (status.code != SKF_OK) {
        skf_context_destroy(self);
        *context = NULL;
    }
    return status;
}

skf_status skf_context_create(skf_team *team, const skf_context_options *options, skf_context **context)
{
    skf_context_options taken = {0};
    const skf_status status = options ? SKF_SIZED_TAKE(skf_context_options, &taken, options) : skf_ok();
    return create(team, status, &taken, true, context);
}

skf_status skf_context_for(skf_team *team, int threads, int64_t memory, bool counts_resident,
                           skf_observer observer, skf_context **context)
{
    const skf_context_options options = {sizeof options, threads, memory, .observer = observer};
    return create(team, skf_ok(), &options, counts_resident, context);
}

void skf_context_destroy(skf_context *context)
{
    if (!context)
        return;
    skf_stage(context, NULL);
    skf_devices_close(&context->devices);
    skf_team_destroy(context->leaders);
    skf_pool_destroy(context->pool);
    skf_team_destroy(context->own_team);
    skf_free(context);
}

skf_status skf_leave_to_context(int threads, int64_t memory, const skf_observer *observer)
{
    if (threads || memory || observer->enter || observer->leave || observer->progress || observer->warn)
        return skf_fail(SKF_ERROR_ARGUMENT, "the threads, the memory and the observer are the context's; "
                                            "leave them 0 in the other options");
    return skf_ok();
}

skf_status skf_find_leaders(skf_context *context)
{
    const skf_team_layout *layout = context->layout;
    if (!context->has_leaders && layout->nodes < layout->ranks)
        SKF_TRY(skf_team_split(context->team, layout->node_rank == 0 ? 0 : -1, &context->leaders));
    context->has_leaders = true;
    return skf_ok();
}

skf_status skf_reserve(skf_context *context, int64_t bytes, int64_t *held)
{
    SKF_TRY(skf_team_sum_in_node(context->team, &bytes));
    context->reserved += bytes;
    *held += bytes;
    return skf_ok();
}

void skf_stage(skf_context *context, const char *stage)
{
    const skf_observer *observer = &context->observer;
    if (stage && context->stage && strcmp(stage, context->stage) == 0)
        return;
    if (context->stage && observer->leave)
        observer->leave(observer->context, context->stage);
    context->stage = stage;
    if (stage && observer->enter)
        observer->enter(observer->context, stage);
}

void skf_show_progress(skf_context *context, const char *task, double fraction)
{
    struct skf_whole *whole = &context->whole;
    if (whole->share > 0) {
        task = whole->task;
        fraction = whole->shown = fmax(whole->shown, whole->done + whole->share * fraction);
    }
    if (context->observer.progress)
        context->observer.progress(context->observer.context, task, fraction);
}

void skf_advance(skf_context *context, double share)
{
    context->whole.done += context->whole.share;
    context->whole.share = share;
    skf_show_progress(context, context->whole.task, 0);
}

void skf_warn_of(const skf_context *context, const char *format, ...)
{
    char line[PATH_MAX + 512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    if (context->observer.warn)
        context->observer.warn(context->observer.context, line);
}

int64_t skf_bytes_sent(const skf_context *context)
{
    return context->sent_by_gpus + skf_team_bytes_between_nodes(context->team) +
           (context->leaders ? skf_team_bytes_between_nodes(context->leaders) : 0);
}
