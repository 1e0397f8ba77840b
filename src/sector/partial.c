#include "sector/partial.h"

#include <string.h>

enum {
    PIXELS_PER_TASK = 1 << 18
};

static bool works_alone(const skf_partial *partial)
{
    return skf_team_get_layout(partial->crew->team)->ranks == 1;
}

static bool is_root(const skf_partial *partial)
{
    return skf_team_get_layout(partial->crew->team)->rank == 0;
}

skf_status skf_partial_open(skf_partial *partial, skf_crew *crew, const skf_field *field, int layers)
{
    *partial = (skf_partial){crew, field->precision, .pixels = field->pixels[SKF_U] * field->pixels[SKF_V]};
    partial->bytes =
        partial->pixels * (field->precision == SKF_PRECISION_SINGLE ? sizeof(float) : sizeof(double));
    return works_alone(partial) ? skf_ok() : skf_crew_alloc(crew, layers * partial->bytes, &partial->memory);
}

void skf_partial_close(skf_partial *partial)
{
    if (partial->memory)
        skf_crew_free(partial->crew, partial->memory);
    *partial = (skf_partial){0};
}

void skf_partial_begin(skf_partial *partial, void *const *images, int layers, void **targets)
{
    for (int layer = 0; layer < layers; layer++)
        targets[layer] = works_alone(partial) ? images[layer] : partial->memory + layer * partial->bytes;
    if (!works_alone(partial) && partial->used)
        skf_crew_zero(partial->crew, partial->memory, partial->used * partial->bytes);
    partial->used = layers;
}

void skf_add_reals(void *to, const void *from, int64_t count, skf_precision precision)
{
    if (precision == SKF_PRECISION_SINGLE)
        for (int64_t i = 0; i < count; i++)
            ((float *)to)[i] += ((const float *)from)[i];
    else
        for (int64_t i = 0; i < count; i++)
            ((double *)to)[i] += ((const double *)from)[i];
}

typedef struct addition {
    const skf_partial *partial;
    char *to;
    const char *from;
} addition;

static void add_piece(void *context, int64_t index, int thread)
{
    (void)thread;
    const addition *a = context;
    const int64_t first = index * PIXELS_PER_TASK, offset = first * (a->partial->bytes / a->partial->pixels);
    skf_add_reals(a->to + offset, a->from + offset, skf_min(PIXELS_PER_TASK, a->partial->pixels - first),
                  a->partial->precision);
}

skf_status skf_partial_collect(skf_partial *partial, void *const *images, int layers)
{
    skf_crew *crew = partial->crew;
    if (works_alone(partial))
        return skf_ok();
    skf_status status = skf_ok();
    if (crew->leaders)
        status = skf_reduce(crew->leaders, partial->memory, partial->memory, layers * partial->pixels,
                            partial->precision == SKF_PRECISION_SINGLE ? SKF_FLOAT : SKF_DOUBLE, SKF_SUM, 0);
    for (int layer = 0; layer < layers && is_root(partial) && status.code == SKF_OK; layer++)
        skf_pool_for(crew->pool, skf_divide_up(partial->pixels, PIXELS_PER_TASK), add_piece,
                     &(addition){partial, images[layer], partial->memory + layer * partial->bytes});
    return skf_team_agree(crew->team, status);
}

skf_status skf_partial_spread(skf_partial *partial, const void *model, const void **copy)
{
    skf_crew *crew = partial->crew;
    *copy = works_alone(partial) ? model : partial->memory;
    if (works_alone(partial))
        return skf_ok();
    partial->used = (int)skf_max(partial->used, 1);
    if (is_root(partial))
        memcpy(partial->memory, model, partial->bytes);
    SKF_TRY(skf_team_agree(
        crew->team,
        crew->leaders ? skf_team_broadcast(crew->leaders, partial->memory, partial->bytes, 0) : skf_ok()));
    skf_crew_barrier(crew);
    return skf_ok();
}
