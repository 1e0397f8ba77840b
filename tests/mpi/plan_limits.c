/* The plan where memory is short or arguments are wrong, on two or more ranks. */
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include <skyfold/plan.h>

enum {
    ROWS = 3000,
    SIDE = 256,
    PIXELS = SIDE * SIDE,
};

typedef struct trial {
    skf_team *team;
    skf_plan_options options;
    double uvw[3 * ROWS], frequency;
    float values[2 * ROWS], image[PIXELS], expected[PIXELS];
    int rounds, warnings;
} trial;

#define EXPECT(t, condition)                                                                                 \
    SKF_TRY(skf_team_agree((t)->team,                                                                        \
                           (condition) ? skf_ok()                                                            \
                                       : skf_fail(SKF_ERROR_SYSTEM, "line %d: %s", __LINE__, #condition)))

static void count_round(void *context, const char *task, double fraction)
{
    (void)task, (void)fraction;
    ((trial *)context)->rounds++;
}

static void count_warning(void *context, const char *message)
{
    ((trial *)context)->warnings += strstr(message, "shared memory") != NULL;
}

static void pose(trial *t)
{
    unsigned short seed[3] = {7, 7, (unsigned short)skf_team_get_layout(t->team)->rank};
    for (int i = 0; i < 3 * ROWS; i++)
        t->uvw[i] = (erand48(seed) - 0.5) * 900;
    for (int i = 0; i < 2 * ROWS; i++)
        t->values[i] = (float)(erand48(seed) - 0.5);
    t->frequency = 3e8;
    skf_plan_options_init(&t->options);
    t->options.pixels_x = t->options.pixels_y = SIDE;
    t->options.scale_x = t->options.scale_y = 1e-3;
    t->options.threads = 1;
    t->options.backend = SKF_BACKEND_CPU;
    t->options.observer = (skf_observer){t, .progress = count_round, .warn = count_warning};
}

static skf_status make_image(trial *t)
{
    skf_plan *plan;
    t->rounds = t->warnings = 0;
    SKF_TRY(skf_plan_create(t->team, &t->options, &(skf_block){ROWS, 1, t->uvw, &t->frequency, NULL, NULL}, 1,
                            &plan));
    const skf_status status =
        skf_plan_image(plan, (const void *[]){t->values}, t->image, NULL, SKF_EVERY_RANK);
    skf_plan_destroy(plan);
    return status;
}

static bool is_expected(const trial *t)
{
    double errors = 0, squares = 0;
    for (int i = 0; i < PIXELS; i++) {
        errors += pow(t->image[i] - t->expected[i], 2);
        squares += pow(t->expected[i], 2);
    }
    return sqrt(errors / squares) < t->options.epsilon;
}

static skf_status less_memory_means_more_rounds_and_then_an_error(trial *t, skf_reduce_mode mode)
{
    pose(t);
    t->options.reduce = mode;
    SKF_TRY(make_image(t));
    const int fewest_rounds = t->rounds, ranks = skf_team_get_layout(t->team)->ranks;
    int most_rounds = 0;
    const int64_t least = skf_plan_least_memory(t->team, &t->options, ranks * ROWS, ranks * ROWS);
    skf_status status;
    for (t->options.memory = least; (status = make_image(t)).code == SKF_OK; t->options.memory /= 2) {
        EXPECT(t, is_expected(t));
        most_rounds = t->rounds;
    }
    EXPECT(t, t->options.memory < least && most_rounds > fewest_rounds);
    EXPECT(t, status.code == SKF_ERROR_MEMORY && strstr(status.message, "one plane a pass"));
    return skf_ok();
}

/* A limit on the size of files limits shared memory too. */
static skf_status ranks_do_without_shared_memory(trial *t, skf_reduce_mode mode)
{
    struct rlimit before;
    getrlimit(RLIMIT_FSIZE, &before);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){1 << 20, before.rlim_max});
    pose(t);
    t->options.reduce = mode;
    const skf_status status = make_image(t);
    setrlimit(RLIMIT_FSIZE, &before);
    SKF_TRY(status);
    EXPECT(t, is_expected(t) && t->warnings == 1);
    return skf_ok();
}

static skf_status all_ranks_say(trial *t, skf_code code, const char *words)
{
    const skf_status status = make_image(t);
    pose(t);
    EXPECT(t, status.code == code && strstr(status.message, words));
    return skf_ok();
}

static skf_status the_last_ranks_mistake_stops_all(trial *t)
{
    const skf_team_layout *layout = skf_team_get_layout(t->team);
    const bool last = layout->rank == layout->ranks - 1;
    pose(t);
    t->uvw[3 * 17 + 1] = last ? NAN : 0;
    SKF_TRY(all_ranks_say(t, SKF_ERROR_ARGUMENT, "row 17"));
    t->uvw[2] = last ? 1e12 : 0;
    SKF_TRY(all_ranks_say(t, SKF_ERROR_INPUT, "w reaches 1e+12"));
    t->frequency = last ? 0 : t->frequency;
    SKF_TRY(all_ranks_say(t, SKF_ERROR_ARGUMENT, "0 Hz"));
    t->options.pixels_x -= last;
    SKF_TRY(all_ranks_say(t, SKF_ERROR_ARGUMENT, "different images"));
    t->options.epsilon = last ? 1e-9 : 1e-4;
    SKF_TRY(all_ranks_say(t, SKF_ERROR_ARGUMENT, "single precision"));
    t->options.size = last ? 0 : t->options.size;
    return all_ranks_say(t, SKF_ERROR_ARGUMENT, "skf_plan_options_init");
}

static skf_status run_all(trial *t)
{
    const skf_reduce_mode modes[] = {SKF_REDUCE_MPI, SKF_REDUCE_RING, SKF_REDUCE_FUSED, SKF_REDUCE_ROUTE};
    SKF_TRY(skf_team_create(MPI_COMM_WORLD, NULL, &t->team));
    pose(t);
    SKF_TRY(make_image(t));
    memcpy(t->expected, t->image, sizeof t->image);
    for (int i = 0; i < 4; i++) {
        SKF_TRY(less_memory_means_more_rounds_and_then_an_error(t, modes[i]));
        SKF_TRY(ranks_do_without_shared_memory(t, modes[i]));
    }
    return the_last_ranks_mistake_stops_all(t);
}

int main(int argc, char **argv)
{
    static trial t;
    MPI_Init(&argc, &argv);
    const skf_status status = run_all(&t);
    if (status.code != SKF_OK)
        fprintf(stderr, "%s\n", status.message);
    skf_team_destroy(t.team);
    MPI_Finalize();
    return status.code != SKF_OK;
}
