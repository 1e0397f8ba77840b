/* A source adds  S(f) exp(2 pi i delay f) exp(-spread f^2)  to a row. Over evenly spaced channels both
 * exponentials follow from the channel before by a product, so sines are taken once for a whole run. */
#include "imager/sources/direct.h"

#include <float.h>
#include <math.h>

#include "runtime/arrays.h"
#include "runtime/memory.h"
#include "runtime/numbers.h"

enum {
    LANES = 16,    /* rows that go through the recurrence together, for the compiler to vectorise */
    LONGEST = 128, /* channels of a run */
    BATCH = 128,   /* sources whose spectra are held at once */
    PIECE = 1024,  /* rows that one thread takes, and works out the spectra for */
};

/* One piece of a block. */
typedef struct direct_sum {
    skf_block block;
    skf_precision precision;
    void *values;

    /* The run: channels first, first + direction and so on, in which the frequency rises by `step`. */
    int64_t first;
    int channels, direction;
    double step;

    bool is_imaginary; /* the batch's sum is multiplied by i */
    int sources;
    skf_source_view views[BATCH];
    double fluxes[BATCH][LONGEST];
} direct_sum;

typedef struct direct_job {
    const skf_direct_task *task;
    skf_stokes_shares shares;
    int64_t pieces;   /* of the longest block */
    direct_sum *sums; /* one for each thread */
    skf_pool *pool;
} direct_job;

/* The phasors of one source, their factor to the next channel, and that factor's own. */
typedef struct phasors {
    double real[LANES], imaginary[LANES], step_real[LANES], step_imaginary[LANES], curve[LANES];
} phasors;

static double dot(const double a[3], const double b[3])
{
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
}

static void set_phasor(double amplitude, double turns, double *real, double *imaginary)
{
    const double angle = 2 * M_PI * (turns - rint(turns));
    *real = amplitude * cos(angle);
    *imaginary = amplitude * sin(angle);
}

static void start_phasors(const direct_sum *sum, const skf_source_view *view, const double *uvw, int rows,
                          phasors *now)
{
    const double frequency = sum->block.frequencies[sum->first] / SKF_LIGHT_SPEED;
    const double step = sum->step / SKF_LIGHT_SPEED;
    const double offset[3] = {view->direction[0], view->direction[1], view->direction[2] - 1};
    *now = (phasors){0};
    for (int row = 0; row < rows; row++, uvw += 3) {
        const double along = dot(uvw, view->axes[0]), across = dot(uvw, view->axes[1]),
                     delay = dot(uvw, offset);
        const double spread = 2 * M_PI * M_PI * (along * along + across * across);
        double amplitude = 1, fall = 1;
        now->curve[row] = 1;
        if (!(spread * frequency * frequency < 50)) /* resolved out, or a row without a position */
            continue;
        if (spread > 0) {
            amplitude = exp(-spread * frequency * frequency);
            fall = exp(-spread * step * (2 * frequency + step));
            now->curve[row] = exp(-2 * spread * step * step);
        }
        set_phasor(amplitude, delay * frequency, &now->real[row], &now->imaginary[row]);
        if (sum->channels > 1)
            set_phasor(fall, delay * step, &now->step_real[row], &now->step_imaginary[row]);
    }
}

static void sum_rows(const direct_sum *sum, int64_t first_row)
{
    const int rows = (int)skf_min(LANES, sum->block.rows - first_row);
    double real[LONGEST][LANES] = {{0}}, imaginary[LONGEST][LANES] = {{0}};
    for (int source = 0; source < sum->sources; source++) {
        phasors now;
        start_phasors(sum, &sum->views[source], sum->block.uvw + 3 * first_row, rows, &now);
        for (int channel = 0; channel < sum->channels; channel++) {
            const double flux = sum->fluxes[source][channel];
            for (int row = 0; row < LANES; row++) {
                const double x = now.real[row], y = now.imaginary[row];
                real[channel][row] += flux * x;
                imaginary[channel][row] += flux * y;
                now.real[row] = x * now.step_real[row] - y * now.step_imaginary[row];
                now.imaginary[row] = x * now.step_imaginary[row] + y * now.step_real[row];
                now.step_real[row] *= now.curve[row];
                now.step_imaginary[row] *= now.curve[row];
            }
        }
    }
    for (int row = 0; row < rows; row++)
        for (int channel = 0; channel < sum->channels; channel++) {
            const int64_t at =
                (first_row + row) * sum->block.channels + sum->first + sum->direction * channel;
            const double x = real[channel][row], y = imaginary[channel][row];
            const double parts[2] = {sum->is_imaginary ? -y : x, sum->is_imaginary ? x : y};
            for (int part = 0; part < 2; part++)
                if (sum->precision == SKF_PRECISION_DOUBLE)
                    ((double *)sum->values)[2 * at + part] += parts[part];
                else
                    ((float *)sum->values)[2 * at + part] += (float)parts[part];
        }
}

/* Takes the channels from `start` that are evenly spaced but for rounding. A Gaussian fades as the frequency
 * rises, and the recurrence must go that way, since it cannot come back from 0. */
static void find_run(direct_sum *sum, int64_t start)
{
    const double *frequencies = sum->block.frequencies + start;
    const int64_t most = skf_min(LONGEST, sum->block.channels - start);
    int count = (int)skf_min(2, most);
    for (bool is_even = true; is_even && count < most; count += is_even) {
        const double step = (frequencies[count] - frequencies[0]) / count;
        for (int i = 1; i < count; i++)
            is_even &= fabs(frequencies[0] + i * step - frequencies[i]) <= 4 * DBL_EPSILON * frequencies[i];
    }
    const double span = frequencies[count - 1] - frequencies[0];
    sum->channels = count;
    sum->direction = span < 0 ? -1 : 1;
    sum->first = span < 0 ? start + count - 1 : start;
    sum->step = count > 1 ? fabs(span) / (count - 1) : 0;
}

/* Sources that add nothing, as most do to Q, U and V, stay out of the batches. */
static void sum_run(direct_sum *sum, const skf_direct_task *task, const double shares[4])
{
    const skf_source_list *list = task->list;
    sum->sources = 0;
    for (int64_t i = 0; i < list->count; i++) {
        bool adds = false;
        for (int channel = 0; channel < sum->channels; channel++) {
            const double frequency = sum->block.frequencies[sum->first + sum->direction * channel];
            const double flux = task->factor * skf_source_flux(&list->sources[i], shares, frequency);
            sum->fluxes[sum->sources][channel] = flux;
            adds |= flux != 0;
        }
        if (adds)
            sum->views[sum->sources++] = skf_view_source(&list->sources[i], task->centre);
        if (sum->sources == BATCH || (sum->sources > 0 && i == list->count - 1)) {
            for (int64_t row = 0; row < sum->block.rows; row += LANES)
                sum_rows(sum, row);
            sum->sources = 0;
        }
    }
}

static void sum_piece(void *context, int64_t index, int thread)
{
    const direct_job *job = context;
    const skf_direct_task *task = job->task;
    const skf_block *block = &task->blocks[index / job->pieces];
    const int64_t first = index % job->pieces * PIECE;
    if (first >= block->rows || skf_pool_is_interrupted(job->pool, thread))
        return;
    direct_sum *sum = &job->sums[thread];
    sum->block = (skf_block){skf_min(PIECE, block->rows - first), block->channels, block->uvw + 3 * first,
                             .frequencies = block->frequencies};
    sum->precision = task->precision;
    sum->values = (char *)task->values[index / job->pieces] +
                  first * block->channels * 2 * skf_real_bytes(task->precision);
    const bool is_complex = job->shares.imaginary[2] != 0; /* RL and LR are Q +- iU */
    for (int64_t start = 0; start < block->channels; start += sum->channels) {
        find_run(sum, start);
        for (int part = 0; part <= is_complex; part++) {
            sum->is_imaginary = part == 1;
            sum_run(sum, task, sum->is_imaginary ? job->shares.imaginary : job->shares.real);
        }
    }
}

skf_status skf_add_sources(skf_pool *pool, const skf_direct_task *task)
{
    direct_job job = {task, skf_shares_of(task->pol), 0, skf_alloc(skf_pool_threads(pool), sizeof *job.sums),
                      pool};
    if (!job.sums)
        return skf_no_memory("the spectra of sources");
    for (int64_t i = 0; i < task->count; i++)
        job.pieces = skf_max(job.pieces, skf_divide_up(task->blocks[i].rows, PIECE));
    skf_pool_for(pool, task->count * job.pieces, sum_piece, &job);
    skf_free(job.sums);
    return skf_ok();
}
