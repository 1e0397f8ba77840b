#include "imager/facets/pieces.h"

#include "plan/options.h"
#include "runtime/memory.h"

enum {
    LEAST_HALVED = 2 * SKF_MOST_RESAMPLED / SKF_MOST_PIECES
};

/* Along a piece, the fringes of class c make up to least_turns class_step^c turns. */
static const double least_turns = 0.01, class_step = 1.2;

/* A piece is resampled if that leaves at most this share of its rows. */
static const double most_kept = 0.85;

static void find_delays(skf_fov fov, const double offsets[2], double per_metre[3])
{
    static const double axes[] = {1, 0, 0, 0, 1, 0, 0, 0, 1};
    for (int axis = SKF_U; axis <= SKF_V; axis++)
        fov.centre[axis] += offsets[axis] * skf_half_width(&fov, axis);
    for (int axis = 0; axis < 3; axis++)
        per_metre[axis] = skf_centre_delay(&fov, &(skf_block){.rows = 3, .uvw = axes}, axis);
}

skf_delays skf_delays_of(const skf_plan_options *field)
{
    const skf_fov fov = skf_fov_of(field);
    skf_delays delays = {0};
    find_delays(fov, (double[]){0, 0}, delays.centre);
    for (int corner = 0; corner < SKF_CORNERS; corner++) {
        find_delays(fov, (double[]){corner & 1 ? 1 : -1, corner & 2 ? 1 : -1}, delays.corners[corner]);
        for (int axis = 0; axis < 3; axis++) {
            delays.corners[corner][axis] -= delays.centre[axis];
            delays.reach[axis] = fmax(delays.reach[axis], fabs(delays.corners[corner][axis]));
        }
    }
    return delays;
}

/* The most that u, v and w change from one row to the next. */
static void find_strides(const skf_track_path *path, int first, int rows, double strides[3])
{
    for (int axis = 0; axis < 3; axis++) {
        double most = 0;
        for (int row = first + 1; row < first + rows; row++) {
            const double stride = fabs(path->uvw[axis][row] - path->uvw[axis][row - 1]);
            most = stride > most ? stride : most;
        }
        strides[axis] = most;
    }
}

void skf_measure_path(skf_track_path *path)
{
    find_strides(path, 0, path->rows, path->strides);
}

static void follow(const skf_track_path *path, int first, int rows, const double per_metre[3], double factor,
                   double *restrict out)
{
    const double u = factor * per_metre[0], v = factor * per_metre[1], w = factor * per_metre[2];
    for (int i = 0; i < rows; i++)
        out[i] = u * path->uvw[0][first + i] + v * path->uvw[1][first + i] + w * path->uvw[2][first + i];
}

void skf_follow_path(const skf_track_path *path, const double per_metre[3], double delays[SKF_MOST_RESAMPLED])
{
    follow(path, 0, path->rows, per_metre, 1, delays);
}

void skf_cutter_close(skf_track_cutter *cutter)
{
    for (int i = 0; i < SKF_MOST_RESAMPLED * SKF_RATE_CLASSES; i++) {
        skf_track_piece *piece = cutter->known[i / SKF_RATE_CLASSES][i % SKF_RATE_CLASSES];
        skf_free(piece ? (void *)piece->matrices[SKF_TO_IMAGE] : NULL);
        skf_free(piece);
    }
}

/* A skeleton has half the error, which leaves the rest for the track's curve. */
static skf_track_piece *make_piece(const skf_track_cutter *cutter, int rows, int c)
{
    double steps[SKF_MOST_RESAMPLED];
    for (int row = 0; row < rows; row++)
        steps[row] = row;
    skf_skeleton skeleton = {0};
    skf_find_skeleton(&skeleton, steps, rows, least_turns * pow(class_step, c) / (rows - 1),
                      cutter->error / 2, cutter->precision);
    skf_track_piece *piece = skeleton.matrices[SKF_TO_IMAGE] ? skf_alloc(1, sizeof *piece) : NULL;
    if (!piece) {
        skf_free(skeleton.matrices[SKF_TO_IMAGE]);
        return NULL;
    }
    *piece =
        (skf_track_piece){0, rows, skeleton.kept, .matrices = {skeleton.matrices[0], skeleton.matrices[1]}};
    for (int k = 0; k < skeleton.kept; k++)
        piece->places[k] = (uint8_t)skeleton.frequencies[k];
    return piece;
}

typedef struct cutting {
    skf_track_cutter *cutter;
    const skf_track_path *path;
    const skf_delays *delays;
    bool *has_failed;
    skf_track_piece *next;
} cutting;

static bool fits(const cutting *c, const skf_track_piece *piece)
{
    double turns[SKF_CORNERS][SKF_MOST_RESAMPLED];
    for (int corner = 0; corner < SKF_CORNERS; corner++)
        follow(c->path, piece->first, piece->rows, c->delays->corners[corner], c->path->highest,
               turns[corner]);
    const skf_track_job job = {piece->rows, .kept = piece->kept, .places = piece->places,
                               .matrices = {piece->matrices[0], piece->matrices[1]}};
    const bool is_good = c->cutter->kernels->count_misfits(&job, (const void *)turns, c->cutter->error) == 0;
    *c->has_failed |= !is_good;
    return is_good;
}

/* Where a track turns, its fringes may need a higher class than their rate does. */
static bool resample(cutting *c, int first, int rows, int live)
{
    skf_track_cutter *cutter = c->cutter;
    double strides[3], turns = 0;
    memcpy(strides, c->path->strides, sizeof strides);
    if (rows < c->path->rows)
        find_strides(c->path, first, rows, strides);
    for (int axis = 0; axis < 3; axis++)
        turns += strides[axis] * c->delays->reach[axis] * c->path->highest * (rows - 1);
    const double lowest = ceil(log(turns / least_turns) / log(class_step));
    const int start = (int)fmin(fmax(lowest, 0), SKF_RATE_CLASSES);
    for (int class = start; class < skf_min(start + 5, SKF_RATE_CLASSES); class += 4) {
        skf_track_piece **known = &cutter->known[rows - 1][class];
        if (!*known && !(*known = make_piece(cutter, rows, class)))
            cutter->has_no_memory = true;
        if (!*known || (*known)->kept > most_kept * live)
            return false;
        *c->next = **known;
        c->next->first = first;
        if (!c->has_failed || fits(c, c->next))
            return true;
    }
    return false;
}

/* NOLINTNEXTLINE(misc-no-recursion): at most three deep */
static void cut(cutting *c, int first, int rows)
{
    const uint64_t live = c->path->live >> first & UINT64_MAX >> (64 - rows);
    const int count = __builtin_popcountll(live);
    const bool may_resample = c->cutter->error > 0 && count > 2;
    if (may_resample && resample(c, first, rows, count)) {
        c->next++;
    } else if (may_resample && rows >= LEAST_HALVED) {
        cut(c, first, rows / 2);
        cut(c, first + rows / 2, rows - rows / 2);
    } else if (count > 0) {
        skf_track_piece *piece = c->next++;
        *piece = (skf_track_piece){first, .rows = rows};
        for (int row = 0; row < rows; row++)
            if (live >> row & 1)
                piece->places[piece->kept++] = (uint8_t)row;
    }
}

int skf_cut_path(skf_track_cutter *cutter, const skf_track_path *path, const skf_delays *delays,
                 bool *has_failed, skf_track_piece pieces[SKF_MOST_PIECES])
{
    cutting c = {cutter, path, delays, has_failed, pieces};
    cut(&c, 0, path->rows);
    return (int)(c.next - pieces);
}
