#include "io/vis/reader.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "io/vis/pol.h"
#include "runtime/memory.h"
#include "runtime/numbers.h"

enum {
    /* Correlations read at once: with their weights and flags about 200 KiB, so that they are still in the
     * level 2 cache when the polarisations are formed. */
    CHUNK_CELLS = 16384,
    KEYS_AT_ONCE = 1024
};

typedef struct open_file {
    void *handle;
    int users; /* threads */
} open_file;

/* One thread's scratch space. */
typedef struct workspace {
    int input; /* the one that it holds open, or -1 */
    int64_t *rows;
    double *uvw;
    uint8_t *states;
    skf_cells cells;
    void *unwanted; /* takes weights that the caller has no array for */
} workspace;

struct skf_reader {
    const skf_inputs *inputs;
    int64_t most_rows, most_cells;
    int threads;
    workspace *workspaces;
    pthread_mutex_t lock; /* guards `files` */
    open_file *files;
};

/* One call of skf_reader_read(). */
typedef struct reading {
    const skf_input *input;
    const skf_extent *extent;
    const skf_band *band;
    const skf_format_table *format;
    void *file;
    workspace *scratch;
    const int64_t *rows;
    skf_samples *samples;
} reading;

skf_status skf_reader_create(const skf_inputs *inputs, int threads, skf_reader **reader)
{
    skf_reader *made = malloc(sizeof *made);
    workspace *workspaces = calloc((size_t)threads, sizeof *workspaces);
    open_file *files = calloc((size_t)inputs->count, sizeof *files);
    if (!made || !workspaces || !files) {
        free(made);
        free(workspaces);
        free(files);
        return skf_no_memory("a reader");
    }
    *made = (skf_reader){.inputs = inputs, .threads = threads, .workspaces = workspaces, .files = files};
    pthread_mutex_init(&made->lock, NULL);
    for (int i = 0; i < threads; i++)
        workspaces[i].input = -1;
    for (const skf_extent *next = inputs->extents; next < inputs->extents + inputs->extent_count; next++) {
        const skf_band *band = skf_extent_band(inputs, next);
        const int64_t row_cells = band->stored_channels * band->correlation_count;
        made->most_rows = skf_max(made->most_rows, next->rows);
        made->most_cells =
            skf_max(made->most_cells, skf_max(row_cells, skf_min(CHUNK_CELLS, next->rows * row_cells)));
    }
    *reader = made;
    return skf_ok();
}

static void leave_input(skf_reader *reader, workspace *scratch)
{
    if (scratch->input < 0)
        return;
    open_file *file = &reader->files[scratch->input];
    if (--file->users == 0 && file->handle) {
        skf_format_table_of(reader->inputs->inputs[scratch->input].format)->close(file->handle);
        file->handle = NULL;
    }
    scratch->input = -1;
}

void skf_reader_destroy(skf_reader *reader)
{
    if (!reader)
        return;
    for (workspace *scratch = reader->workspaces; scratch < reader->workspaces + reader->threads; scratch++) {
        leave_input(reader, scratch);
        skf_free(scratch->rows);
    }
    pthread_mutex_destroy(&reader->lock);
    free(reader->workspaces);
    free(reader->files);
    free(reader);
}

/* All of a workspace's arrays lie in one allocation, made by the thread that uses them. */
static skf_status allocate_workspace(const skf_reader *reader, workspace *scratch)
{
    const int64_t rows = skf_round_up(reader->most_rows, 64), cells = skf_round_up(reader->most_cells, 64);
    char *next = skf_alloc(rows * (8 + 24 + 1) + cells * (16 + 16 + 8 + 8 + 1), 1);
    if (!next)
        return skf_no_memory("reading rows");
    scratch->rows = (int64_t *)next;
    scratch->uvw = (double *)(next += 8 * rows);
    scratch->states = (uint8_t *)(next += 24 * rows);
    scratch->cells.data = next += rows;
    scratch->cells.spare = next += 16 * cells;
    scratch->cells.weights = next += 16 * cells;
    scratch->unwanted = next += 8 * cells;
    scratch->cells.flags = (uint8_t *)(next + 8 * cells);
    return skf_ok();
}

static skf_status enter_input(skf_reader *reader, workspace *scratch, int index)
{
    const skf_input *input = &reader->inputs->inputs[index];
    open_file *file = &reader->files[index];
    skf_status status = skf_ok();
    pthread_mutex_lock(&reader->lock);
    leave_input(reader, scratch);
    scratch->input = index;
    if (file->users++ == 0)
        status = skf_format_table_of(input->format)->open(input, &reader->inputs->selection, &file->handle);
    if (status.code != SKF_OK)
        leave_input(reader, scratch);
    pthread_mutex_unlock(&reader->lock);
    return status;
}

static skf_status find_rows(const reading *job, int64_t *rows, int32_t *steps)
{
    const skf_input *input = job->input;
    const skf_extent *extent = job->extent;
    const int64_t step_count = extent->end_step - extent->first_step;
    const bool has_gaps = extent->end_row - extent->first_row > extent->rows;
    if (!has_gaps && (!steps || step_count == 1)) {
        for (int64_t i = 0; i < extent->rows; i++)
            rows[i] = extent->first_row + i;
        for (int64_t i = 0; steps && i < extent->rows; i++)
            steps[i] = extent->first_step;
        return skf_ok();
    }

    const double *times = input->times + extent->first_step;
    skf_row_key keys[KEYS_AT_ONCE];
    int64_t found = 0;
    for (int64_t first = extent->first_row; first < extent->end_row; first += KEYS_AT_ONCE) {
        const int64_t count = skf_min(KEYS_AT_ONCE, extent->end_row - first);
        SKF_TRY(job->format->read_keys(job->file, first, count, keys));
        for (int64_t i = 0; i < count && found < extent->rows; i++) {
            if (keys[i].field != extent->field || keys[i].setup != job->band->setup)
                continue;
            const int64_t step = skf_find_time(times, step_count, keys[i].time);
            if (step == step_count || times[step] != keys[i].time)
                continue;
            if (steps)
                steps[found] = extent->first_step + (int32_t)step;
            rows[found++] = first + i;
        }
    }
    if (found < extent->rows)
        return skf_fail(SKF_ERROR_INPUT, "%s has changed since it was first opened", input->path);
    return skf_ok();
}

static skf_status read_geometry(const reading *job)
{
    double *uvw = job->samples->uvw ? job->samples->uvw : job->scratch->uvw;
    uint8_t *states = job->scratch->states;
    SKF_TRY(job->format->read_rows(job->file, job->rows, job->extent->rows, uvw, states));
    for (int64_t i = 0; i < job->extent->rows; i++, uvw += 3)
        if (!isfinite(uvw[0]) || !isfinite(uvw[1]) || !isfinite(uvw[2])) {
            uvw[0] = uvw[1] = uvw[2] = 0;
            states[i] = states[i] == SKF_ROW_GOOD ? SKF_ROW_NOT_FINITE : states[i];
        }
    return skf_ok();
}

static skf_status read_antennas(const reading *job)
{
    int32_t *antennas = job->samples->antennas;
    SKF_TRY(job->format->read_antennas(job->file, job->rows, job->extent->rows, antennas));
    for (int64_t i = 0; i < 2 * job->extent->rows; i++)
        if (antennas[i] < 0 || antennas[i] >= job->input->antenna_count)
            return skf_fail(
                SKF_ERROR_INPUT, "row %lld of %s has antenna %d, but its ANTENNA table has %d rows",
                (long long)job->rows[i / 2], job->input->path, antennas[i], job->input->antenna_count);
    return skf_ok();
}

/* Forms polarisation `p` for `count` rows in one state, from row `first` of the extent and `at` of the cells.
 */
static void form_rows(const reading *job, const skf_cells *cells, int p, int64_t first, int64_t at,
                      int64_t count)
{
    skf_samples *samples = job->samples;
    const int64_t channels = job->band->channels;
    const int64_t size = samples->precision == SKF_PRECISION_SINGLE ? sizeof(float) : sizeof(double);
    skf_forming forming = {.correlations = job->band->correlation_count,
                           .flux_scale = job->band->flux_scale,
                           .precision = samples->precision,
                           .cells = cells,
                           .first = at * channels,
                           .count = count * channels};
    char *unwanted = job->scratch->unwanted;
    forming.weights = samples->weights[p] ? (char *)samples->weights[p] + first * channels * size : unwanted;
    if (samples->values[p])
        forming.values = (char *)samples->values[p] + 2 * first * channels * size;
    skf_find_recipe(job->band, samples->pols[p], &forming.recipe);

    skf_sample_counts *counts = &samples->counts[p];
    const uint8_t state = job->scratch->states[first];
    if (state == SKF_ROW_GOOD) {
        skf_form(&forming, counts);
        return;
    }
    counts->autocorrelations += state == SKF_ROW_AUTOCORRELATION ? forming.count : 0;
    counts->flagged += state == SKF_ROW_FLAGGED ? forming.count : 0;
    counts->non_finite += state == SKF_ROW_NOT_FINITE ? forming.count : 0;
    memset(forming.weights, 0, (size_t)(forming.count * size));
    if (forming.values)
        memset(forming.values, 0, (size_t)(2 * forming.count * size));
}

static skf_status read_polarisations(const reading *job)
{
    skf_samples *samples = job->samples;
    bool with_values = false;
    for (int p = 0; p < samples->pol_count; p++) {
        SKF_TRY(skf_check_pol(job->input, job->band, samples->pols[p]));
        samples->counts[p] = (skf_sample_counts){0};
        with_values |= samples->values[p] != NULL;
    }
    skf_cells cells = job->scratch->cells;
    cells.wide = job->format->wide && samples->precision == SKF_PRECISION_DOUBLE;
    cells.data = with_values ? cells.data : NULL;

    const uint8_t *states = job->scratch->states;
    const int64_t chunk =
        skf_max(CHUNK_CELLS / (job->band->stored_channels * job->band->correlation_count), 1);
    for (int64_t first = 0; first < job->extent->rows; first += chunk) {
        const int64_t end = skf_min(first + chunk, job->extent->rows);
        SKF_TRY(job->format->read_cells(job->file, job->band, job->rows + first, end - first, &cells));
        for (int64_t row = first, next = first; row < end; row = next) {
            while (next < end && states[next] == states[row])
                next++;
            for (int p = 0; p < samples->pol_count; p++)
                form_rows(job, &cells, p, row, row - first, next - row);
        }
    }
    return skf_ok();
}

skf_status skf_reader_read(skf_reader *reader, int64_t extent, int thread, skf_samples *samples)
{
    const skf_extent *chosen = &reader->inputs->extents[extent];
    const skf_input *input = &reader->inputs->inputs[chosen->input];
    workspace *scratch = &reader->workspaces[thread];
    if (!scratch->rows)
        SKF_TRY(allocate_workspace(reader, scratch));
    if (scratch->input != chosen->input)
        SKF_TRY(enter_input(reader, scratch, chosen->input));

    int64_t *rows = samples->row_numbers ? samples->row_numbers : scratch->rows;
    skf_band window = input->bands[chosen->band];
    window.first_channel += samples->first_channel;
    window.channels = samples->channels ? samples->channels : window.channels;
    const reading job = {
        .input = input,
        .extent = chosen,
        .band = &window,
        .format = skf_format_table_of(input->format),
        .file = reader->files[chosen->input].handle,
        .scratch = scratch,
        .rows = rows,
        .samples = samples,
    };
    SKF_TRY(find_rows(&job, rows, samples->steps));
    if (samples->antennas)
        SKF_TRY(read_antennas(&job));
    if (samples->uvw || samples->pol_count > 0)
        SKF_TRY(read_geometry(&job));
    if (samples->pol_count > 0)
        return read_polarisations(&job);
    if (samples->row_numbers && samples->uvw && reader->inputs->selection.counts_as_wsclean)
        for (int64_t i = 0; i < chosen->rows; i++)
            rows[i] = scratch->states[i] == SKF_ROW_AUTOCORRELATION ? SKF_NO_ROW : rows[i];
    return skf_ok();
}
