/* Constants and integer arithmetic. */
#ifndef SKF_RUNTIME_NUMBERS_H
#define SKF_RUNTIME_NUMBERS_H

#include <stdbool.h>
#include <stdint.h>

#define SKF_LIGHT_SPEED 299792458.0      /* m/s */
#define SKF_UNIX_EPOCH (40587 * 86400.0) /* seconds since MJD 0 */
#define SKF_COUNT_OF(array) ((int)(sizeof(array) / sizeof *(array)))

static inline int64_t skf_min(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t skf_max(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static inline int64_t skf_divide_up(int64_t a, int64_t b)
{
    return (a + b - 1) / b;
}

static inline int64_t skf_round_up(int64_t a, int64_t multiple)
{
    return skf_divide_up(a, multiple) * multiple;
}

static inline bool skf_has_bit(const uint64_t *bits, int64_t index)
{
    return bits[index / 64] >> index % 64 & 1;
}

/* Where part `part` starts when `count` things are cut into `parts` parts as equal as can be. */
static inline int64_t skf_part_start(int64_t count, int64_t parts, int64_t part)
{
    return count / parts * part + skf_min(count % parts, part);
}

#endif
