/* Tells the formats of frames apart, reads through their tables, and turns colour into grey. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/memory.h"
#include "runtime/numbers.h"
#include "solar/frames/file.h"

static const skf_frame_format *const formats[] = {&skf_fits_frames, &skf_ser_frames, NULL};

static skf_status describe_file(const char *path, skf_frame_file *file, skf_cards *cards)
{
    struct stat facts;
    if (stat(path, &facts) == 0 && !S_ISREG(facts.st_mode))
        return skf_fail(SKF_ERROR_INPUT, "%s is %s; name FITS or SER files", path,
                        S_ISDIR(facts.st_mode) ? "a folder" : "not a plain file");
    FILE *stream = fopen(path, "rbe");
    if (!stream)
        return skf_fail(SKF_ERROR_INPUT, "cannot open %s: %s", path, strerror(errno));
    char magic[SKF_MAGIC_BYTES] = {0};
    const size_t length = fread(magic, 1, sizeof magic, stream);
    fclose(stream);
    if (length == 0)
        return skf_fail(SKF_ERROR_INPUT, "%s is empty", path);

    while (!formats[file->format]->claims(path, magic))
        if (!formats[++file->format])
            return skf_fail(SKF_ERROR_INPUT, "%s is neither a FITS nor a SER file", path);
    SKF_TRY(formats[file->format]->describe(path, file, cards));
    if (cards->failed)
        return skf_no_memory("a header");
    skf_card_text order;
    if (strcasecmp(skf_cards_text(cards, "ROWORDER", 0, order), "TOP-DOWN") == 0)
        file->row_order = SKF_ROWS_TOP_DOWN;
    else if (strcasecmp(order, "BOTTOM-UP") == 0)
        file->row_order = SKF_ROWS_BOTTOM_UP;
    return skf_ok();
}

skf_status skf_frame_file_describe(const char *path, const skf_solar_array *array, skf_frame_file *file,
                                   skf_cards *cards)
{
    *file = (skf_frame_file){.promised = -1};
    if (array) {
        *file = (skf_frame_file){.width = array->width,
                                 .height = array->height,
                                 .frames = array->frames,
                                 .promised = -1,
                                 .pixels = array->pixels};
        if (array->frames < 1 || !array->pixels)
            return skf_fail(SKF_ERROR_INPUT, "%s is empty", path);
    } else {
        SKF_TRY(describe_file(path, file, cards));
    }
    const int most = SKF_SCATTER_MAX_SIDE / 2;
    if (skf_min(file->width, file->height) < SKF_SOLAR_MIN_TILE || skf_max(file->width, file->height) > most)
        return skf_fail(SKF_ERROR_INPUT,
                        "%s has frames of %" PRId64 " x %" PRId64 " pixels; a side must be from %d to %d",
                        path, file->width, file->height, SKF_SOLAR_MIN_TILE, most);
    return skf_ok();
}

/* Frames take equal shares of a file, nearly enough. Linux heeds only so much advice at a time. */
void skf_frame_file_foresee(const char *path, const skf_frame_file *file, int64_t frame)
{
    const int64_t piece = 128 << 10;
    const int descriptor = file->pixels ? -1 : open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return;
    const int64_t size = lseek(descriptor, 0, SEEK_END), end = skf_part_start(size, file->frames, frame + 1);
    for (int64_t at = skf_part_start(size, file->frames, frame); at < end; at += piece)
        posix_fadvise(descriptor, at, piece, POSIX_FADV_WILLNEED);
    close(descriptor);
}

void skf_flip_rows(float *pixels, int64_t rows, int64_t width)
{
    for (int64_t y = 0; y < rows / 2; y++) {
        float *row = pixels + y * width, *opposite = pixels + (rows - 1 - y) * width;
        for (int64_t x = 0; x < width; x++) {
            const float value = row[x];
            row[x] = opposite[x];
            opposite[x] = value;
        }
    }
}

static skf_status move_cursor(skf_frame_cursor *cursor, const char *path, const skf_frame_file *file)
{
    if (cursor->file == file)
        return skf_ok();
    skf_frame_cursor_close(cursor);
    if (!file->pixels)
        SKF_TRY(formats[file->format]->open(path, file, &cursor->handle));
    cursor->file = file;
    return skf_ok();
}

static skf_status read_plane(const skf_frame_cursor *cursor, const char *path, int64_t plane,
                             int64_t first_row, int64_t rows, float *values)
{
    const skf_frame_file *file = cursor->file;
    if (!file->pixels)
        return formats[file->format]->read(cursor->handle, path, file, plane, first_row, rows, values);
    memcpy(values, file->pixels + (plane * file->height + first_row) * file->width,
           rows * file->width * sizeof(float));
    return skf_ok();
}

/* Weights of 1, 2, 1 along both axes give every pixel the same share of each filter. At an edge, the
 * neighbour that is there counts twice. `values` start at row `top`. */
static void blend_mosaic(const skf_frame_file *file, const float *values, int64_t top, int64_t y, float *line)
{
    const int64_t width = file->width;
    const float *row = values + (y - top) * width;
    const float *above = y > 0 ? row - width : row + width,
                *below = y < file->height - 1 ? row + width : above;
    for (int64_t x = 0; x < width; x++)
        line[x] = (above[x] + 2 * row[x] + below[x]) / 16;
    float left = line[1];
    for (int64_t x = 0; x < width; x++) {
        const float own = line[x];
        line[x] = left + 2 * own + (x < width - 1 ? line[x + 1] : left);
        left = own;
    }
}

static skf_status read_colours(skf_frame_cursor *cursor, const char *path, int64_t frame, int64_t first_row,
                               int64_t rows, float *pixels)
{
    const skf_frame_file *file = cursor->file;
    const int64_t reach = file->colour == SKF_MOSAIC, top = skf_max(first_row - reach, 0);
    const int64_t stored = skf_min(first_row + rows + reach, file->height) - top,
                  count = stored * file->width;
    if (cursor->room < 3 * count) {
        free(cursor->colours);
        cursor->colours = malloc(3 * count * sizeof(float));
        cursor->room = cursor->colours ? 3 * count : 0;
    }
    float *values = cursor->colours;
    if (!values)
        return skf_no_memory("the colours of a frame");
    const int64_t planes = skf_planes_in_frame(file);
    for (int64_t plane = 0; plane < planes; plane++)
        SKF_TRY(
            read_plane(cursor, path, skf_plane_of(file, frame, plane), top, stored, values + plane * count));
    if (file->colour == SKF_MOSAIC) {
        for (int64_t y = 0; y < rows; y++)
            blend_mosaic(file, values, top, first_row + y, pixels + y * file->width);
        return skf_ok();
    }
    const int64_t step = planes > 1 ? 1 : 3, apart = planes > 1 ? count : 1;
    for (int64_t i = 0; i < count; i++)
        pixels[i] = (values[i * step] + values[i * step + apart] + values[i * step + 2 * apart]) / 3;
    return skf_ok();
}

skf_status skf_frame_file_read(skf_frame_cursor *cursor, const char *path, const skf_frame_file *file,
                               int64_t frame, int64_t first_row, int64_t rows, float *pixels)
{
    const int64_t row = file->is_flipped ? file->height - first_row - rows : first_row;
    SKF_TRY(move_cursor(cursor, path, file));
    if (file->colour == SKF_GREY)
        SKF_TRY(read_plane(cursor, path, frame, row, rows, pixels));
    else
        SKF_TRY(read_colours(cursor, path, frame, row, rows, pixels));
    if (file->is_flipped)
        skf_flip_rows(pixels, rows, file->width);
    return skf_ok();
}

/* Adds what alternates in three rows along x, along y and along both, over their level. */
static void add_alternations(const float *rows, int64_t width, double sums[3], double squares[3])
{
    double parts[3] = {0}, level = 0;
    for (int64_t x = 1; x < width - 1; x++) {
        double sharp[3], smooth[3];
        for (int y = 0; y < 3; y++) {
            const float *at = rows + y * width + x;
            sharp[y] = (x % 2 ? 1 : -1) * (2.0 * at[0] - at[-1] - at[1]);
            smooth[y] = 2.0 * at[0] + at[-1] + at[1];
        }
        if (!isfinite(smooth[0] + smooth[1] + smooth[2]))
            continue;
        parts[0] += 2 * sharp[1] + sharp[0] + sharp[2];
        parts[1] += 2 * smooth[1] - smooth[0] - smooth[2];
        parts[2] += 2 * sharp[1] - sharp[0] - sharp[2];
        level += fabs(2 * smooth[1] + smooth[0] + smooth[2]);
    }
    for (int i = 0; i < 3 && level > 0; i++) {
        sums[i] += parts[i] / level;
        squares[i] += pow(parts[i] / level, 2);
    }
}

/* A grey camera's odd and even rows may differ, or its columns; filters make a pattern of both. */
bool skf_frame_file_shows_mosaic(const char *path, const skf_frame_file *file)
{
    const int samples = 48;
    const double least = 0.02;
    double sums[3] = {0}, squares[3] = {0};
    float *rows = malloc(3 * file->width * sizeof *rows);
    skf_frame_cursor cursor = {0};
    for (int i = 0; rows && i < samples; i++) {
        const int64_t frame = file->frames * (i / 16) / 3,
                      row = (file->height - 3) * (i % 16 * 3 + i / 16) / samples / 2 * 2;
        if (move_cursor(&cursor, path, file).code != SKF_OK ||
            read_plane(&cursor, path, frame, row, 3, rows).code != SKF_OK)
            break; /* the survey will say why */
        add_alternations(rows, file->width, sums, squares);
    }
    skf_frame_cursor_close(&cursor);
    free(rows);
    bool alternates[3];
    for (int i = 0; i < 3; i++)
        alternates[i] = fabs(sums[i]) > least * samples && sums[i] * sums[i] > 0.5 * samples * squares[i];
    return alternates[2] || (alternates[0] && alternates[1]);
}

double skf_frame_file_time(skf_frame_cursor *cursor, const char *path, const skf_frame_file *file,
                           int64_t frame)
{
    if (file->pixels || move_cursor(cursor, path, file).code != SKF_OK)
        return NAN;
    return formats[file->format]->time(cursor->handle, file, frame);
}

void skf_frame_cursor_close(skf_frame_cursor *cursor)
{
    if (cursor->handle)
        formats[cursor->file->format]->close(cursor->handle);
    free(cursor->colours);
    memset(cursor, 0, sizeof *cursor);
}
