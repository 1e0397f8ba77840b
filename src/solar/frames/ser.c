/* Frames in a SER video, version 3: a header of 178 bytes, the frames from their top row down, and an
 * optional list of times. */
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "runtime/numbers.h"
#include "solar/frames/file.h"

/* Where each field starts. Numbers in the header are little-endian, whatever its flag says. */
enum {
    COLOUR = 18,
    ENDIAN_FLAG = 22,
    WIDTH = 26,
    HEIGHT = 30,
    DEPTH = 34,
    FRAMES = 38,
    OBSERVER = 42,
    INSTRUMENT = 82,
    TELESCOPE = 122,
    UTC = 170,
    HEADER = 178,
    TEXT_BYTES = 40,
    TIME_BYTES = 8,
    CHUNK = 16384,
};

static int64_t word_at(const unsigned char *header, int place)
{
    const unsigned char *at = header + place;
    return at[0] | at[1] << 8 | at[2] << 16 | (int64_t)at[3] << 24;
}

/* Programs write their own names in the place of LUCAM. */
static bool claims(const char *path, const char *magic)
{
    const char *ending = strrchr(path, '.');
    return memmem(magic, SKF_MAGIC_BYTES, "-RECORDER", 9) || (ending && strcasecmp(ending, ".ser") == 0);
}

static skf_status open_file(const char *path, const skf_frame_file *file, void **handle)
{
    (void)file;
    *handle = fopen(path, "rbe");
    return *handle ? skf_ok() : skf_fail(SKF_ERROR_INPUT, "cannot open %s: %s", path, strerror(errno));
}

static void close_file(void *handle)
{
    fclose(handle);
}

static skf_status read_bytes(FILE *stream, const char *path, int64_t offset, int64_t count,
                             unsigned char *bytes)
{
    const ssize_t got = pread(fileno(stream), bytes, count, offset);
    if (got < 0)
        return skf_fail(SKF_ERROR_INPUT, "cannot read %s: %s", path, strerror(errno));
    return got == count ? skf_ok() : skf_fail(SKF_ERROR_INPUT, "%s is truncated", path);
}

static skf_status read_rows(void *handle, const char *path, const skf_frame_file *file, int64_t frame,
                            int64_t first_row, int64_t rows, float *pixels)
{
    const int64_t first = (frame * file->height + first_row) * skf_values_in_row(file);
    const int64_t total = rows * skf_values_in_row(file);
    unsigned char bytes[2 * CHUNK];
    for (int64_t done = 0; done < total; done += CHUNK) {
        const int64_t count = skf_min(CHUNK, total - done);
        SKF_TRY(read_bytes(handle, path, HEADER + (first + done) * file->sample_bytes,
                           count * file->sample_bytes, bytes));
        float *to = pixels + done;
        if (file->sample_bytes == 1)
            for (int64_t i = 0; i < count; i++)
                to[i] = bytes[i];
        else if (file->is_big_endian)
            for (int64_t i = 0; i < count; i++)
                to[i] = (float)(bytes[2 * i] << 8 | bytes[2 * i + 1]);
        else
            for (int64_t i = 0; i < count; i++)
                to[i] = (float)(bytes[2 * i + 1] << 8 | bytes[2 * i]);
    }
    return skf_ok();
}

static skf_status find_colour(const char *path, int64_t code, skf_frame_file *file)
{
    if ((code >= 8 && code <= 11) || (code >= 16 && code <= 19)) /* RGGB and so on; CYYM and so on */
        file->colour = SKF_MOSAIC;
    else if (code == 100 || code == 101) /* RGB and BGR */
        file->colour = SKF_INTERLEAVED;
    else if (code != 0)
        return skf_fail(SKF_ERROR_INPUT, "%s has the colour code %" PRId64 ", which SER does not know", path,
                        code);
    return skf_ok();
}

/* The specification's flag is 1 for little-endian pixels, and most programs write 0 for that. So the pixels
 * decide: read the right way round, neighbours differ less. Where they cannot, custom does. */
static skf_status find_byte_order(FILE *stream, const char *path, bool flag, skf_frame_file *file)
{
    enum {
        PROBES = 16,
        PROBE = 1024
    };
    const int64_t samples = file->frames * file->height * skf_values_in_row(file),
                  count = skf_min(PROBE, samples);
    const int to_same_colour[] = {[SKF_GREY] = 2, [SKF_MOSAIC] = 4, [SKF_INTERLEAVED] = 6};
    const int step = to_same_colour[file->colour]; /* bytes */
    int64_t roughness[2] = {0, 0};                 /* as little-endian, as big-endian */
    for (int probe = 0; probe < PROBES; probe++) {
        unsigned char bytes[2 * PROBE];
        const int64_t first = (samples - count) / PROBES * probe + (samples - count) / PROBES / 3;
        SKF_TRY(read_bytes(stream, path, HEADER + 2 * first, 2 * count, bytes));
        for (int64_t i = step; i < 2 * count; i += 2) {
            const int early = bytes[i] - bytes[i - step], late = bytes[i + 1] - bytes[i + 1 - step];
            roughness[0] += abs(256 * late + early);
            roughness[1] += abs(256 * early + late);
        }
    }
    /* Eight bits in either half of a word are smooth both ways, and only the scale is at stake. */
    const bool is_one_byte = roughness[0] == 256 * roughness[1] || roughness[1] == 256 * roughness[0];
    file->is_big_endian = is_one_byte || roughness[0] == roughness[1] ? flag : roughness[1] < roughness[0];
    return skf_ok();
}

static void add_text(const unsigned char *field, const char *key, skf_cards *cards)
{
    char text[TEXT_BYTES + 1] = {0};
    memcpy(text, field, TEXT_BYTES);
    if (text[strspn(text, " ")])
        skf_cards_add_string(cards, key, text);
}

/* Steps of 100 ns since 1970. The file counts from the year 1, and the top two bits are not part of it. */
static int64_t ticks_at(const unsigned char *bytes)
{
    return ((word_at(bytes, 4) & 0x3fffffff) << 32 | word_at(bytes, 0)) - INT64_C(621355968000000000);
}

static int64_t frame_bytes(const skf_frame_file *file)
{
    return file->height * skf_values_in_row(file) * file->sample_bytes;
}

/* What lies where the list of times should is none, unless it is a date of this century or so. */
static double listed_time(FILE *stream, const skf_frame_file *file, int64_t frame)
{
    unsigned char bytes[TIME_BYTES];
    const int64_t offset = HEADER + file->frames * frame_bytes(file) + frame * TIME_BYTES;
    if (read_bytes(stream, "", offset, TIME_BYTES, bytes).code != SKF_OK)
        return NAN;
    const double seconds = 1e-7 * (double)ticks_at(bytes);
    return seconds > 0 && seconds < 4e9 ? SKF_UNIX_EPOCH + seconds : NAN;
}

static double time_of(void *handle, const skf_frame_file *file, int64_t frame)
{
    unsigned char start[TIME_BYTES];
    if (file->has_times)
        return listed_time(handle, file, frame);
    if (frame > 0 || read_bytes(handle, "", UTC, TIME_BYTES, start).code != SKF_OK || ticks_at(start) <= 0)
        return NAN;
    return SKF_UNIX_EPOCH + 1e-7 * (double)ticks_at(start);
}

/* A program that is interrupted leaves the count that it wrote last: 0, an old one, or what it meant to take.
 */
static skf_status count_frames(FILE *stream, const char *path, skf_frame_file *file)
{
    struct stat facts;
    if (fstat(fileno(stream), &facts) != 0)
        return skf_fail(SKF_ERROR_INPUT, "cannot read %s: %s", path, strerror(errno));
    const int64_t bytes = facts.st_size - HEADER, counted = file->frames;
    const int64_t whole = bytes / file->sample_bytes / skf_values_in_row(file) / file->height;
    file->frames = skf_min(counted, whole);
    if (whole == 0)
        return skf_fail(SKF_ERROR_INPUT, "%s is truncated within its first frame", path);
    if (counted > 0 && counted <= whole) {
        file->has_times = listed_time(stream, file, counted - 1) >= listed_time(stream, file, 0);
        if (file->has_times || bytes < (counted + 1) * frame_bytes(file) ||
            bytes == counted * (frame_bytes(file) + TIME_BYTES))
            return skf_ok();
    }
    file->promised = counted;
    file->frames = whole;
    return skf_ok();
}

static void add_date(const unsigned char *header, skf_cards *cards)
{
    const int64_t ticks = ticks_at(header + UTC);
    const time_t seconds = ticks / 10000000;
    struct tm date;
    char text[SKF_CARD_WIDTH];
    if (seconds <= 0 || !gmtime_r(&seconds, &date) || date.tm_year + 1900 > 9999)
        return;
    const size_t length = strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%S", &date);
    snprintf(text + length, sizeof text - length, ".%03d", (int)(ticks / 10000 % 1000));
    skf_cards_add_string(cards, "DATE-OBS", text);
}

static skf_status describe_open_file(FILE *stream, const char *path, skf_frame_file *file, skf_cards *cards)
{
    unsigned char header[HEADER];
    SKF_TRY(read_bytes(stream, path, 0, HEADER, header));
    SKF_TRY(find_colour(path, word_at(header, COLOUR), file));
    const int64_t depth = word_at(header, DEPTH);
    if (depth < 1 || depth > 16)
        return skf_fail(SKF_ERROR_INPUT, "%s has %" PRId64 " bits a pixel; SER allows 1 to 16", path, depth);
    file->sample_bytes = depth > 8 ? 2 : 1;
    file->width = word_at(header, WIDTH);
    file->height = word_at(header, HEIGHT);
    file->frames = word_at(header, FRAMES);
    if (file->width == 0 || file->height == 0)
        return skf_fail(SKF_ERROR_INPUT, "the header of %s counts no pixels in a frame", path);
    SKF_TRY(count_frames(stream, path, file));
    if (file->sample_bytes == 2)
        SKF_TRY(find_byte_order(stream, path, word_at(header, ENDIAN_FLAG) != 0, file));
    add_text(header + OBSERVER, "OBSERVER", cards);
    add_text(header + INSTRUMENT, "INSTRUME", cards);
    add_text(header + TELESCOPE, "TELESCOP", cards);
    add_date(header, cards);
    skf_cards_add_string(cards, "ROWORDER", "TOP-DOWN");
    return skf_ok();
}

static skf_status describe(const char *path, skf_frame_file *file, skf_cards *cards)
{
    void *stream;
    SKF_TRY(open_file(path, file, &stream));
    const skf_status status = describe_open_file(stream, path, file, cards);
    close_file(stream);
    return status;
}

const skf_frame_format skf_ser_frames = {claims, describe, open_file, read_rows, time_of, close_file};
