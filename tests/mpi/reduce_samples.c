#include "reduce_samples.h"

#include <math.h>
#include <string.h>

static uint64_t scramble(uint64_t x)
{
    x = (x ^ x >> 32) * UINT64_C(0xd6e8feb86659fd93);
    x = (x ^ x >> 32) * UINT64_C(0xd6e8feb86659fd93);
    return x ^ x >> 32;
}

uint64_t draw(uint64_t *state, uint64_t bound)
{
    return scramble(++*state) % bound;
}

static bool is_complex(const sample *kind)
{
    return kind->type == SKF_COMPLEX_FLOAT || kind->type == SKF_COMPLEX_DOUBLE;
}

static bool is_integer(const sample *kind)
{
    return kind->type >= SKF_INT32 && kind->type <= SKF_UINT64;
}

/* Bytes of a number, which is half of a complex element. */
static size_t number_size(const sample *kind)
{
    const skf_type type = kind->type;
    return type == SKF_FLOAT || type == SKF_INT32 || type == SKF_UINT32 || type == SKF_COMPLEX_FLOAT ? 4 : 8;
}

size_t sample_size(const sample *kind)
{
    return number_size(kind) * (is_complex(kind) ? 2 : 1);
}

sample draw_sample(uint64_t *state)
{
    sample kind = {.seed = draw(state, UINT64_MAX)};
    kind.type = draw(state, SKF_COMPLEX_DOUBLE + 1);
    kind.op = is_complex(&kind) ? SKF_SUM : draw(state, SKF_MAX + 1);
    kind.flavour = draw(state, FLAVOURS);
    return kind;
}

static uint64_t integer_at(const sample *kind, int rank, int64_t index)
{
    const uint64_t stream = kind->seed + ((uint64_t)rank << 40);
    if (kind->flavour == SPARSE && scramble(stream - index / 100) % 8 != 0)
        return 0;
    return scramble(stream + index) >> (number_size(kind) == 4 ? 32 : 0);
}

static double real_at(const sample *kind, int rank, int64_t index)
{
    const uint64_t bits = integer_at(kind, rank, index);
    const double whole = (int16_t)bits, specials[] = {NAN, INFINITY, -INFINITY};
    if (kind->flavour == SPECIAL && bits % 64 < 3)
        return specials[bits % 64];
    return kind->flavour != ROUNDED ? whole : number_size(kind) == 4 ? (float)(whole / 3e4) : whole / 3e4;
}

void fill_sample(const sample *kind, int rank, int64_t count, void *data)
{
    const size_t size = number_size(kind);
    for (int64_t at = 0; at < count * (is_complex(kind) ? 2 : 1); at++) {
        char *to = (char *)data + at * size;
        if (is_integer(kind) && size == 4)
            memcpy(to, &(uint32_t){integer_at(kind, rank, at)}, 4);
        else if (is_integer(kind))
            memcpy(to, &(uint64_t){integer_at(kind, rank, at)}, 8);
        else if (size == 4)
            memcpy(to, &(float){real_at(kind, rank, at)}, 4);
        else
            memcpy(to, &(double){real_at(kind, rank, at)}, 8);
    }
}

static bool integer_matches(const sample *kind, int ranks, int64_t index, const char *found)
{
    /* With its sign bit flipped, a signed number compares as an unsigned one. */
    const uint64_t sign =
        kind->type == SKF_INT32 ? UINT64_C(1) << 31 : (uint64_t)(kind->type == SKF_INT64) << 63;
    uint64_t total = integer_at(kind, 0, index);
    for (int rank = 1; rank < ranks; rank++) {
        const uint64_t next = integer_at(kind, rank, index);
        if (kind->op == SKF_SUM)
            total += next;
        else if (((next ^ sign) < (total ^ sign)) == (kind->op == SKF_MIN))
            total = next;
    }
    return number_size(kind) == 4 ? memcmp(found, &(uint32_t){total}, 4) == 0 : memcmp(found, &total, 8) == 0;
}

static bool real_matches(const sample *kind, int ranks, int64_t index, const char *found)
{
    double total = real_at(kind, 0, index), value = 0;
    for (int rank = 1; rank < ranks; rank++) {
        const double next = real_at(kind, rank, index);
        if (kind->op == SKF_SUM || isnan(next) || isnan(total))
            total += next;
        else
            total = kind->op == SKF_MIN ? fmin(total, next) : fmax(total, next);
    }
    float single = 0;
    memcpy(number_size(kind) == 4 ? (void *)&single : &value, found, number_size(kind));
    value += single;
    /* Each of the additions rounds a sum of at most 1.1 * ranks. */
    const double rounding = ranks * ranks * (number_size(kind) == 4 ? 0x1p-23 : 0x1p-51);
    if (kind->flavour == ROUNDED && kind->op == SKF_SUM)
        return fabs(value - total) <= rounding;
    return isnan(total) ? isnan(value) : value == total;
}

bool matches_serial(const sample *kind, int ranks, int64_t first, int64_t count, const void *result)
{
    const int parts = is_complex(kind) ? 2 : 1;
    for (int64_t at = 0; at < count * parts; at++) {
        const char *found = (const char *)result + at * number_size(kind);
        if (!(is_integer(kind) ? integer_matches : real_matches)(kind, ranks, first * parts + at, found))
            return false;
    }
    return true;
}
