#include "grid/transform.h"

#include <string.h>

#include "runtime/memory.h"

/* A thread's scratch space is this many arrays, each as long as the longer axis. */
enum {
    ARRAYS = SKF_TILE + 1
};

/* Panels are counted from the centre line, so that none straddles the FFT's wrap-around. The outermost may
 * hold lines beyond the image. */
static int64_t panels_below(const skf_geometry *g)
{
    return skf_divide_up(g->fov.pixels[SKF_U] / 2, SKF_PANEL);
}

static int64_t panels_above(const skf_geometry *g)
{
    return skf_divide_up(g->fov.pixels[SKF_U] - g->fov.pixels[SKF_U] / 2, SKF_PANEL);
}

skf_swath skf_swath_of(int64_t lines, int parts, int part)
{
    const int64_t below = skf_divide_up(lines / 2, SKF_PANEL), beyond = below * SKF_PANEL - lines / 2;
    const int64_t panels = skf_divide_up(beyond + lines, SKF_PANEL);
    const int64_t first = skf_part_start(panels, parts, part), end = skf_part_start(panels, parts, part + 1);
    return (skf_swath){first, end, skf_min(skf_max(first * SKF_PANEL - beyond, 0), lines),
                       skf_min(skf_max(end * SKF_PANEL - beyond, 0), lines)};
}

int64_t skf_panel_bytes(const skf_geometry *g)
{
    return SKF_PANEL * SKF_TILE * g->cell_bytes;
}

int64_t skf_halfway_bytes(const skf_geometry *g)
{
    return (panels_below(g) + panels_above(g)) * skf_panel_bytes(g);
}

/* An odd number of cache lines, so that the rows of a panel fall in different cache sets. */
static int64_t array_bytes(const skf_geometry *g)
{
    return skf_max(g->cells[SKF_U], g->cells[SKF_V]) * g->cell_bytes + 192;
}

int64_t skf_transform_bytes_per_thread(const skf_geometry *g)
{
    return ARRAYS * array_bytes(g);
}

skf_status skf_transform_open(skf_transform *t, const skf_geometry *g, const skf_kernels *kernels,
                              int threads)
{
    *t = (skf_transform){g, kernels, .pitch = array_bytes(g)};
    t->scratch = skf_alloc(threads, skf_transform_bytes_per_thread(g));
    t->corrections = skf_alloc(g->fov.pixels[SKF_V], g->cell_bytes / 2);
    if (!t->scratch || !t->corrections)
        return skf_no_memory("the FFT's work space");
    for (int64_t pixel = 0; pixel < g->fov.pixels[SKF_V]; pixel++) {
        const double correction = skf_pixel_correction(g, SKF_V, pixel);
        if (g->fov.precision == SKF_PRECISION_SINGLE)
            ((float *)t->corrections)[pixel] = (float)correction;
        else
            ((double *)t->corrections)[pixel] = correction;
    }
    for (int i = 0; i < 4; i++) {
        const int way = i / 2, axis = i % 2;
        if (axis == SKF_V && g->cells[SKF_V] == g->cells[SKF_U])
            t->ffts[way][SKF_V] = t->ffts[way][SKF_U];
        else
            SKF_TRY(skf_fft_open(&t->ffts[way][axis], g->fov.precision, g->cells[axis],
                                 way == SKF_TO_IMAGE ? 1 : -1, t->scratch, t->scratch + t->pitch));
    }
    return skf_ok();
}

void skf_transform_close(skf_transform *t)
{
    for (skf_way way = SKF_TO_IMAGE; way <= SKF_FROM_IMAGE; way++) {
        if (t->ffts[way][SKF_V].plan != t->ffts[way][SKF_U].plan)
            skf_fft_close(&t->ffts[way][SKF_V]);
        skf_fft_close(&t->ffts[way][SKF_U]);
    }
    skf_free(t->corrections);
    skf_free(t->scratch);
}

static char *scratch_array(const skf_transform *t, int thread, int array)
{
    return t->scratch + ((int64_t)thread * ARRAYS + array) * t->pitch;
}

static char *panel_of(const skf_geometry *g, const skf_halfway *plane, int64_t panel)
{
    return plane->cells + panel * skf_panel_bytes(g) * plane->pitch;
}

/* Moves a strip between its tiles and SKF_TILE whole rows. */
static void move_tiles(const skf_transform *t, skf_way way, const uint64_t *bits, char *tile, int64_t pitch,
                       char *rows)
{
    const skf_geometry *g = t->geometry;
    const int64_t width = SKF_TILE * g->cell_bytes;
    for (int first = 0, end = 0; first < g->tiles[SKF_U]; first = end) {
        end = first + 1;
        char *corner = rows + first * width;
        if (skf_has_bit(bits, first) && way == SKF_TO_IMAGE) {
            t->kernels->copy_rows(corner, t->pitch, tile, width, SKF_TILE);
            memset(tile, 0, SKF_TILE * width);
        } else if (skf_has_bit(bits, first)) {
            t->kernels->copy_rows(tile, width, corner, t->pitch, SKF_TILE);
        } else {
            while (end < g->tiles[SKF_U] && !skf_has_bit(bits, end))
                end++;
            for (int row = 0; row < SKF_TILE && way == SKF_TO_IMAGE; row++)
                memset(corner + row * t->pitch, 0, (end - first) * width);
            continue;
        }
        tile += pitch;
    }
}

/* Moves the image's lines between transformed rows and their panels. */
static void move_panels(const skf_transform *t, skf_way way, const skf_halfway *plane, int index, char *rows)
{
    const skf_geometry *g = t->geometry;
    const int64_t below = panels_below(g), above = panels_above(g), width = SKF_PANEL * g->cell_bytes;
    const int64_t row_bytes = (int64_t)g->cells[SKF_U] * g->cell_bytes,
                  step = plane->pitch * skf_panel_bytes(g);
    char *panel = panel_of(g, plane, 0) + index * skf_panel_bytes(g);
    for (int64_t i = -below; i < above; i++, panel += step) {
        char *corner = rows + i * width + (i < 0 ? row_bytes : 0);
        if (way == SKF_TO_IMAGE) {
            t->kernels->to_panel(panel, corner, t->pitch / g->cell_bytes);
            continue;
        }
        for (int64_t byte = 0; i + 2 < above && byte < skf_panel_bytes(g); byte += 64)
            __builtin_prefetch(panel + 2 * step + byte);
        t->kernels->from_panel(corner, panel, t->pitch / g->cell_bytes);
    }
    if (way == SKF_TO_IMAGE)
        t->kernels->fence();
    for (int row = 0; row < SKF_TILE && way == SKF_FROM_IMAGE; row++)
        memset(rows + row * t->pitch + above * width, 0, row_bytes - (above + below) * width);
}

/* Each row is transformed into the array before it: FFTW is fastest out of place, and the cache holds less.
 */
void skf_transform_strip(const skf_transform *t, int thread, skf_way way, const skf_halfway *plane, int index,
                         const uint64_t *bits, char *tiles, int64_t pitch)
{
    char *after = scratch_array(t, thread, 0), *before = scratch_array(t, thread, 1);
    if (way == SKF_TO_IMAGE)
        move_tiles(t, way, bits, tiles, pitch, before);
    else
        move_panels(t, way, plane, index, before);
    for (int row = 0; row < SKF_TILE; row++)
        skf_fft_run(&t->ffts[way][SKF_U], before + row * t->pitch, after + row * t->pitch);
    if (way == SKF_TO_IMAGE)
        move_panels(t, way, plane, index, after);
    else
        move_tiles(t, way, bits, tiles, pitch, after);
}

int64_t skf_count_line_pieces(const skf_geometry *g)
{
    return panels_below(g) + 1;
}

/* What a thread holds during the second pass. Lines are named by their offset from the centre line. */
typedef struct line_work {
    const skf_transform *transform;
    const skf_plane_group *group;
    char *in, *out;
    skf_screen screen;
} line_work;

static void start_screen(const line_work *w, int64_t line)
{
    const skf_transform *t = w->transform;
    const skf_fov *fov = &t->geometry->fov;
    const int64_t pixels = fov->pixels[SKF_V], centre = pixels / 2;
    const bool mirrored = fov->flat || fov->centre[SKF_V] == 0;
    t->kernels->make_screen(t->geometry, t->corrections, line, w->group->first_plane, &w->screen, 0,
                            mirrored ? centre + 1 : pixels);
    if (mirrored)
        t->kernels->mirror_screen(&w->screen, centre, pixels - centre - 1);
}

/* From the start of the swath's first panel. */
static int64_t position_of(const line_work *w, int64_t offset)
{
    return offset + (panels_below(w->transform->geometry) - w->group->swath.first_panel) * SKF_PANEL;
}

static char *image_line(const line_work *w, int64_t offset)
{
    const skf_geometry *g = w->transform->geometry;
    const int64_t line = g->fov.pixels[SKF_U] / 2 + offset - w->group->swath.first_line;
    return (char *)w->group->image + line * g->fov.pixels[SKF_V] * (g->cell_bytes / 2);
}

static bool is_occupied(const skf_plane_group *group, int plane)
{
    for (int part = 0; part < group->parts; part++)
        if (group->planes[plane * group->parts + part].strip_count > 0)
            return true;
    return false;
}

/* Moves a line between its panel, where its occupied strips lie a panel apart, and a whole array. */
static void move_line(const line_work *w, skf_way way, int plane, int64_t offset, char *array)
{
    const skf_transform *t = w->transform;
    const skf_geometry *g = t->geometry;
    const int64_t position = position_of(w, offset), width = SKF_TILE * g->cell_bytes;
    const skf_halfway *parts = w->group->planes + plane * w->group->parts;
    int filled = 0;
    for (const skf_halfway *part = parts; part < parts + w->group->parts; part++)
        for (int first = 0, end = 0; first < part->strip_count; first = end) {
            const int strip = part->strips[first];
            while (++end < part->strip_count && part->strips[end] == strip + end - first)
                ;
            char *piece = panel_of(g, part, position / SKF_PANEL) + position % SKF_PANEL * width +
                          first * skf_panel_bytes(g);
            if (way == SKF_TO_IMAGE) {
                memset(array + filled * width, 0, (strip - filled) * width);
                t->kernels->copy_rows(array + strip * width, width, piece, skf_panel_bytes(g), end - first);
            } else {
                t->kernels->stream_rows(piece, skf_panel_bytes(g), array + strip * width, end - first);
            }
            filled = strip + end - first;
        }
    if (way == SKF_TO_IMAGE)
        memset(array + filled * width, 0, (g->tiles[SKF_V] - filled) * width);
}

/* The FFT has the centre pixel first, and the pixels below it at its far end. */
static void transform_line(const line_work *w, skf_way way, int plane, int64_t offset)
{
    const skf_transform *t = w->transform;
    const skf_geometry *g = t->geometry;
    const int64_t pixels = g->fov.pixels[SKF_V], below = pixels / 2, above = pixels - below;
    const int64_t far_end = (g->cells[SKF_V] - below) * g->cell_bytes;
    char *line = image_line(w, offset);
    if (way == SKF_TO_IMAGE) {
        move_line(w, way, plane, offset, w->in);
        skf_fft_run(&t->ffts[way][SKF_V], w->in, w->out);
        t->kernels->project(line, w->out + far_end, &w->screen, 0, below);
        t->kernels->project(line, w->out, &w->screen, below, above);
    } else {
        t->kernels->lift(w->in + far_end, line, &w->screen, 0, below);
        t->kernels->lift(w->in, line, &w->screen, below, above);
        skf_fft_run(&t->ffts[way][SKF_V], w->in, w->out);
        move_line(w, way, plane, offset, w->out);
    }
}

/* Takes lines that share a screen through all planes. */
static void transform_alike(const line_work *w, skf_way way, const int64_t *offsets, int count)
{
    const skf_transform *t = w->transform;
    const skf_fov *fov = &t->geometry->fov;
    start_screen(w, fov->pixels[SKF_U] / 2 + offsets[0]);
    for (int p = 0; p < w->group->count; p++) {
        if (p > 0)
            t->kernels->step_screen(&w->screen, fov->pixels[SKF_V]);
        for (int i = 0; i < count && is_occupied(w->group, p); i++)
            transform_line(w, way, p, offsets[i]);
    }
}

/* A cleaned model is mostly empty. Memory is all zeros if its first byte is, and it equals itself one on. */
static bool has_flux(const line_work *w, int64_t offset)
{
    const skf_geometry *g = w->transform->geometry;
    const int64_t bytes = g->fov.pixels[SKF_V] * (g->cell_bytes / 2);
    const char *line = image_line(w, offset);
    return line[0] || memcmp(line, line + 1, bytes - 1) != 0;
}

/* A line that is empty, or is in a panel but beyond the image, adds nothing to a model's planes. */
static void blank_line(const line_work *w, int64_t offset)
{
    memset(w->out, 0, w->transform->pitch);
    for (int p = 0; p < w->group->count; p++)
        move_line(w, SKF_FROM_IMAGE, p, offset, w->out);
}

void skf_transform_lines(const skf_transform *t, int thread, skf_way way, const skf_plane_group *group,
                         int64_t piece)
{
    const skf_geometry *g = t->geometry;
    const int64_t lines = g->fov.pixels[SKF_U], half_array = t->pitch / 128 * 64;
    char *screen = scratch_array(t, thread, 2), *step = scratch_array(t, thread, 3);
    const line_work w = {t,
                         group,
                         scratch_array(t, thread, 0),
                         scratch_array(t, thread, 1),
                         {screen, screen + half_array, step, step + half_array}};
    const skf_swath *swath = &group->swath;
    const bool mirrored = g->fov.flat || g->fov.centre[SKF_U] == 0;
    if (way == SKF_FROM_IMAGE)
        memset(w.in, 0, t->pitch);

    for (int64_t distance = piece * SKF_PANEL; distance < (piece + 1) * SKF_PANEL; distance++) {
        int64_t offsets[2];
        int count = 0;
        for (int side = distance > 0 ? -1 : 1; side <= 1; side += 2) {
            const int64_t offset = side * distance, line = lines / 2 + offset,
                          position = position_of(&w, offset);
            if (line >= swath->first_line && line < swath->end_line &&
                (way == SKF_TO_IMAGE || has_flux(&w, offset)))
                offsets[count++] = offset;
            else if (way == SKF_FROM_IMAGE && position >= 0 &&
                     position < (swath->end_panel - swath->first_panel) * SKF_PANEL)
                blank_line(&w, offset);
        }
        for (int i = 0; i < count; i += mirrored ? count : 1)
            transform_alike(&w, way, offsets + i, mirrored ? count : 1);
    }
    t->kernels->fence();
}
