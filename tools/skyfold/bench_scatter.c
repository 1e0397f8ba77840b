/* skyfold bench scatter */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include <skyfold/scatter.h>
#include <skyfold/units.h>

#include "options/solar.h"
#include "report.h"

enum {
    MODES = 2,
    MOST_SIDES = 16,
    MOST_ROUNDS = 100,
    LEAST_SIDE = 16,
    BAR = 40, /* columns of the slower bar */
};

typedef struct side_list {
    int count;
    int64_t sides[MOST_SIDES];
} side_list;

typedef struct settings {
    side_list images, tiles;
    int rounds;
} settings;

typedef struct scatter_case {
    session *run;
    int64_t side, tile;
    skf_scatter *scatters[MODES];
    double seconds[MODES][MOST_ROUNDS];
} scatter_case;

/* A bare number is a side in pixels. One with a unit, such as 32M, is the bytes of a square of floats. */
static skf_status parse_sides(UNUSED const option *self, char *const *values, void *field)
{
    side_list *list = field;
    list->count = 0;
    for (const char *rest = values[0]; rest;) {
        if (list->count == MOST_SIDES)
            return skf_fail(SKF_ERROR_ARGUMENT, "there may be at most %d sizes", MOST_SIDES);
        char word[64];
        int64_t *side = &list->sides[list->count++];
        rest = take_word(rest, word, sizeof word);
        SKF_TRY(skf_parse_bytes(word, side));
        if (word[strspn(word, "0123456789")])
            *side = llround(sqrt((double)*side / sizeof(float)));
        if (*side < LEAST_SIDE || *side > SKF_SCATTER_MAX_SIDE)
            return skf_fail(SKF_ERROR_ARGUMENT, "'%s' is not from %d to %d pixels a side", word, LEAST_SIDE,
                            SKF_SCATTER_MAX_SIDE);
    }
    return skf_ok();
}

static float pattern(int64_t x, int64_t y)
{
    return (float)((x + 3 * y) & 1023) + 1;
}

static skf_status draw_rows(void *context, UNUSED int64_t frame, int64_t first_row, int64_t rows,
                            float *pixels, UNUSED int thread)
{
    const int64_t side = ((const scatter_case *)context)->side;
    for (int64_t y = 0; y < rows; y++)
        for (int64_t x = 0; x < side; x++)
            pixels[y * side + x] = pattern(x, first_row + y);
    return skf_ok();
}

static skf_status double_tile(UNUSED void *context, const skf_scatter_tile *tile)
{
    for (int64_t y = 0; y < tile->height; y++) {
        const float *restrict from = tile->pixels + y * tile->row_stride;
        float *restrict to = tile->result + y * tile->width;
        for (int64_t x = 0; x < tile->width; x++)
            to[x] = 2 * from[x];
    }
    return skf_ok();
}

static skf_status check_image(const scatter_case *self, int mode)
{
    const float *image = skf_scatter_image(self->scatters[mode]);
    int64_t wrong = 0;
    for (int64_t y = 0; image && y < self->side; y++)
        for (int64_t x = 0; x < self->side; x++)
            wrong += !(fabsf(image[y * self->side + x] - 2 * pattern(x, y)) < 0.01F);
    if (wrong)
        return skf_fail(SKF_ERROR_SYSTEM, "the %s scatter got %" PRId64 " pixels wrong", scatter_names[mode],
                        wrong);
    return skf_ok();
}

/* The first run leaves the image in memory, and every page and connection warm. */
static skf_status warm_up(scatter_case *self, int mode)
{
    skf_scatter_options options;
    skf_scatter_options_init(&options);
    options.width = options.height = self->side;
    options.tile = self->tile;
    options.overlap = self->tile / 16;
    options.mode = (skf_scatter_mode)mode;
    options.backend = self->run->shared.backend;
    options.threads = self->run->shared.threads;
    options.any_rank_reads = true;
    SKF_TRY(skf_scatter_create(self->run->team, &options, &self->scatters[mode]));
    if (skf_scatter_get_info(self->scatters[mode])->strips > 1)
        return skf_fail(SKF_ERROR_MEMORY, "the image does not fit in memory for both scatters");
    return skf_scatter_run(self->scatters[mode], draw_rows, double_tile, self);
}

static skf_status time_scatters(scatter_case *self, int rounds)
{
    skf_team *team = self->run->team;
    const skf_observer *observer = &self->run->observer;
    for (int mode = 0; mode < MODES; mode++)
        SKF_TRY(warm_up(self, mode));
    for (int round = 0; round < rounds; round++)
        for (int mode = 0; mode < MODES; mode++) {
            SKF_TRY(skf_team_agree(team, skf_ok()));
            observer->enter(observer->context, scatter_names[mode]);
            const double start = monotonic_seconds();
            const skf_status status =
                skf_team_agree(team, skf_scatter_run(self->scatters[mode], NULL, double_tile, self));
            self->seconds[mode][round] = monotonic_seconds() - start;
            observer->leave(observer->context, scatter_names[mode]);
            SKF_TRY(status);
        }
    for (int mode = 0; mode < MODES; mode++)
        SKF_TRY(skf_team_agree(team, check_image(self, mode)));
    return skf_ok();
}

static json_t *report_case(scatter_case *self, int rounds)
{
    static const char bar[BAR + 1] = "########################################";
    json_t *result = json_pack("{sI sI}", "side", (json_int_t)self->side, "tile", (json_int_t)self->tile);
    double medians[MODES];
    for (int mode = 0; mode < MODES; mode++) {
        double *seconds = self->seconds[mode];
        medians[mode] = sort_for_median(seconds, rounds);
        json_object_set_new(result, scatter_names[mode],
                            json_pack("{sf sf sf}", "seconds", medians[mode], "least", seconds[0], "most",
                                      seconds[rounds - 1]));
    }
    const double speedup = medians[SKF_SCATTER_FLAT] / medians[SKF_SCATTER_TREE];
    json_object_set_new(result, "speedup", json_real(speedup));
    say(self->run, "%" PRId64 " pixels a side, tiles of %" PRId64 ": the tree is %.2f times as fast",
        self->side, self->tile, speedup);
    for (int mode = MODES - 1; mode >= 0; mode--)
        say(self->run, "  %s %9.4f s  %.*s", scatter_names[mode], medians[mode],
            (int)lround(BAR * medians[mode] / fmax(medians[0], medians[1])), bar);
    return result;
}

/* A size that memory does not allow is skipped. */
static skf_status run_case(scatter_case self, int rounds, json_t *results, int64_t *bytes_between_nodes)
{
    const skf_status status = time_scatters(&self, rounds);
    if (status.code == SKF_OK)
        json_array_append_new(results, report_case(&self, rounds));
    if (status.code == SKF_ERROR_MEMORY)
        say(self.run, "%" PRId64 " pixels a side, tiles of %" PRId64 ": skipped; %s", self.side, self.tile,
            status.message);
    for (int mode = 0; mode < MODES && self.scatters[mode]; mode++) {
        *bytes_between_nodes += skf_scatter_get_info(self.scatters[mode])->bytes_between_nodes;
        skf_scatter_destroy(self.scatters[mode]);
    }
    return status.code == SKF_ERROR_MEMORY ? skf_ok() : status;
}

static skf_status run_bench(session *run, void *memory)
{
    const settings *chosen = memory;
    if (chosen->rounds > MOST_ROUNDS)
        return skf_fail(SKF_ERROR_ARGUMENT, "--rounds is %d, and may be at most %d", chosen->rounds,
                        MOST_ROUNDS);

    json_t *results = json_array();
    skf_status status = skf_ok();
    int64_t bytes_between_nodes = 0;
    for (int i = 0; i < chosen->images.count * chosen->tiles.count && status.code == SKF_OK; i++) {
        const scatter_case next = {.run = run,
                                   .side = chosen->images.sides[i / chosen->tiles.count],
                                   .tile = chosen->tiles.sides[i % chosen->tiles.count]};
        status = run_case(next, chosen->rounds, results, &bytes_between_nodes);
    }
    if (status.code == SKF_OK && json_array_size(results) == 0)
        status =
            skf_fail(SKF_ERROR_MEMORY, "none of these sizes fits in memory; name smaller ones with --sizes");
    if (status.code != SKF_OK) {
        json_decref(results);
        return status;
    }
    return finish_report(run, json_pack("{so}", "results", results), bytes_between_nodes);
}

static void set_defaults(void *memory)
{
    *(settings *)memory = (settings){.images = {2, {10240, 20480}}, .tiles = {2, {1024, 2048}}, .rounds = 5};
}

#define AT(field) offsetof(settings, field)

const command bench_scatter_command = {
    .name = "bench scatter",
    .summary = "time the tree scatter beside the flat one",
    .description =
        "Cuts an image of floats on rank 0 into tiles that overlap by a sixteenth, doubles each on whichever "
        "rank is free, and stitches the results on rank 0. The two scatters run in turn, and their images "
        "are checked. Times are medians, from the image in memory to the result in memory.",
    .examples =
        (const example[]){
            {"The usual sizes, on every core", "mpirun skyfold bench scatter --json scatter.json"},
            {"A quick look", "mpirun -n 2 skyfold bench scatter --sizes 4096 --tiles 512"},
            {0},
        },
    .options =
        (const option[]){
            {"sizes", "LIST", "pixels a side, or bytes such as 32M (default 10240,20480)", parse_sides,
             AT(images), NULL},
            {"tiles", "LIST", "the same for a tile (default 1024,2048)", parse_sides, AT(tiles), NULL},
            {"rounds", "N", "timed runs of each scatter (default 5)", parse_count, AT(rounds), NULL},
            {0},
        },
    .shared = TAKES_BACKEND | TAKES_THREADS | TAKES_ENERGY | TAKES_QUIET | TAKES_JSON,
    .stages = scatter_names,
    .settings_size = sizeof(settings),
    .set_defaults = set_defaults,
    .run = run_bench,
};
