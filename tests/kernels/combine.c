/* Every version of the reduce library's arithmetic against plain C, on odd sizes and alignments, with guard
 * bytes around the result. It needs no library, so that it can be built for other processors. */
#include <stdio.h>
#include <string.h>

#include "../mpi/reduce_samples.h"
#include "combine.h"

enum {
    TRIALS = 1500,
    MOST_BYTES = 10000,
    MARGIN = 64,
    ROOM = MOST_BYTES + 2 * MARGIN,
};

static bool trial_passes(skf_simd simd, uint64_t *state)
{
    static char inputs[SKF_MOST_OPERANDS][ROOM], expected[ROOM], found[ROOM];
    sample kind = draw_sample(state);
    if (kind.type >= SKF_COMPLEX_FLOAT)
        kind.type = kind.type == SKF_COMPLEX_FLOAT ? SKF_FLOAT : SKF_DOUBLE;
    const size_t size = sample_size(&kind);
    const int64_t count = (int64_t)(draw(state, 2) ? draw(state, 100) : MOST_BYTES / size - draw(state, 100));
    skf_combination work = {.in = {inputs[0]},
                            .operands = 1 + (int)draw(state, SKF_MOST_OPERANDS),
                            .bytes = count * size,
                            .type = kind.type,
                            .op = kind.op,
                            .stream = draw(state, 2),
                            .is_handed_on = draw(state, 2)};
    for (int operand = 0; operand < work.operands; operand++) {
        char *input = inputs[operand] + draw(state, MARGIN);
        fill_sample(&kind, operand, count, input);
        work.in[operand] = input;
    }
    const size_t offset = draw(state, MARGIN) & (draw(state, 4) ? -size : SIZE_MAX);
    memset(expected, 0xff, ROOM);
    memset(found, 0xff, ROOM);
    work.out = expected + offset;
    skf_combine(SKF_SIMD_NONE, &work);
    work.out = found + offset;
    if (draw(state, 4) == 0)
        work.in[0] = memcpy(work.out, work.in[0], work.bytes);
    skf_combine(simd, &work);

    if (!matches_serial(&kind, work.operands, 0, count, work.out))
        return false;
    if (kind.flavour == SPECIAL) /* which NaN a sum of two gives is not defined */
        memcpy(work.out, expected + offset, work.bytes);
    return memcmp(found, expected, ROOM) == 0;
}

int main(void)
{
    static const char *const names[] = {"none", "baseline", "avx2", "avx512"};
    int failures = 0;
    for (skf_simd simd = SKF_SIMD_NONE; simd <= skf_simd_of_cpu(); simd++) {
        uint64_t state = 0;
        int trial = 0;
        while (trial < TRIALS && trial_passes(simd, &state))
            trial++;
        printf("%s: %d of %d trials passed\n", names[simd], trial, TRIALS);
        failures += trial < TRIALS;
    }
    return failures;
}
