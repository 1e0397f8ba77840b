#include "solar/frames/recording.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>

#include "runtime/numbers.h"

const char *const skf_pointing_keys[SKF_POINTING_KEYS] = {"CRPIX1", "CRPIX2", "CRVAL1", "CRVAL2"};

enum {
    OF_ROW_ORDER = 1,
    OF_EXTENSIONS = 2,
    OF_COLOUR = 4,
    OF_PLANES = 8,
};

static bool is_news(skf_recording *recording, unsigned remark)
{
    const bool is_new = !(recording->remarks & remark);
    recording->remarks |= remark;
    return is_new;
}

static const skf_solar_array *array_named(const skf_solar_options *options, const char *name)
{
    for (int i = 0; i < options->array_count; i++)
        if (strcmp(options->arrays[i].name, name) == 0)
            return &options->arrays[i];
    return NULL;
}

static void remark_on(skf_recording *recording, const char *path, const skf_frame_file *file)
{
    if (file->promised >= 0)
        skf_recording_warn(recording,
                           "%s was interrupted or is truncated: its header counts %" PRId64
                           " frames, and the %" PRId64 " that are whole are used",
                           path, file->promised, file->frames);
    if (file->has_more && is_news(recording, OF_EXTENSIONS))
        skf_recording_warn(
            recording,
            "%s has images that differ from its first in shape, name or spacing; they are not used", path);
    if (file->doubted_axis && is_news(recording, OF_PLANES))
        skf_recording_warn(
            recording, "the three planes of %s are taken for %s; CTYPE%d = 'RGB' or 'TIME' would settle it",
            path,
            file->colour == SKF_PLANES ? "colours, as they differ in brightness"
                                       : "frames and not colours, as they are equally bright",
            file->doubted_axis);
    if (file->colour != SKF_GREY && is_news(recording, OF_COLOUR))
        skf_recording_warn(recording, "%s is in colour (%s), and is turned into grey", path,
                           file->colour == SKF_MOSAIC ? "a Bayer mosaic" : "RGB");
}

skf_status skf_recording_describe(skf_recording *recording, const char *path, skf_frame_file *file,
                                  skf_cards *cards)
{
    const skf_frame_file *first = &recording->channels[0].files[0].facts;
    const char *first_path = recording->channels[0].paths[0];
    SKF_TRY(skf_frame_file_describe(path, array_named(recording->options, path), file, cards));
    if (file->width != first->width || file->height != first->height)
        return skf_fail(SKF_ERROR_INPUT,
                        "frames differ in size: %s has %" PRId64 " x %" PRId64 " pixels, but %s has %" PRId64
                        " x %" PRId64,
                        path, file->width, file->height, first_path, first->width, first->height);
    remark_on(recording, path, file);
    if (file->row_order == first->row_order)
        return skf_ok();
    file->is_flipped = first->row_order != SKF_ROWS_UNSTATED && file->row_order != SKF_ROWS_UNSTATED;
    if (!file->is_flipped && is_news(recording, OF_ROW_ORDER))
        skf_recording_warn(
            recording, "only one of %s and %s states its ROWORDER; their rows are taken to run the same way",
            first_path, path);
    return skf_ok();
}

/* Where each frame has a file, an interruption leaves the last one short, and without a whole frame. */
static bool is_cut_short(const skf_camera_channel *channel, int i)
{
    struct stat own, before;
    return i > 0 && i == channel->file_count - 1 && channel->files[i].facts.frames == 0 &&
           stat(channel->paths[i], &own) == 0 && S_ISREG(own.st_mode) &&
           stat(channel->paths[i - 1], &before) == 0 && own.st_size < before.st_size;
}

static skf_status describe_channel(skf_recording *recording, skf_camera_channel *channel)
{
    int64_t frames = 0;
    for (int i = 0; i < channel->file_count; i++) {
        skf_recorded_file *file = &channel->files[i];
        skf_cards other = {0}, *cards = i == 0 ? &channel->header : &other;
        const skf_status status = skf_recording_describe(recording, channel->paths[i], &file->facts, cards);
        for (int key = 0; key < SKF_POINTING_KEYS; key++)
            file->pointing[key] =
                file->facts.is_flipped ? NAN : skf_cards_number(cards, skf_pointing_keys[key], 0, NAN);
        skf_cards_free(&other);
        if (status.code != SKF_OK && is_cut_short(channel, i))
            skf_recording_warn(recording, "%.400s; it is the last file, and is left out", status.message);
        else
            SKF_TRY(status);
        file->first = frames;
        if ((frames += file->facts.frames) > SKF_SOLAR_MAX_FRAMES)
            return skf_fail(SKF_ERROR_INPUT, "there are more than %d frames", SKF_SOLAR_MAX_FRAMES);
    }
    return skf_ok();
}

/* One camera made all of a channel's files, so the first speaks for them. */
static void find_unlabelled_mosaic(const skf_recording *recording, skf_camera_channel *channel)
{
    const skf_frame_file *first = &channel->files[0].facts;
    if (first->colour != SKF_GREY || !skf_frame_file_shows_mosaic(channel->paths[0], first))
        return;
    skf_recording_warn(recording,
                       "the pixels of %s repeat a pattern of 2 x 2, so it is taken for a Bayer mosaic, and "
                       "is turned into grey",
                       channel->paths[0]);
    for (int i = 0; i < channel->file_count; i++)
        if (channel->files[i].facts.colour == SKF_GREY)
            channel->files[i].facts.colour = SKF_MOSAIC;
}

/* Each rank has an array at its own address. */
static skf_status find_arrays(const skf_recording *recording, skf_camera_channel *channel)
{
    for (int i = 0; i < channel->file_count; i++) {
        skf_frame_file *file = &channel->files[i].facts;
        const skf_solar_array *array = array_named(recording->options, channel->paths[i]);
        if (!file->pixels)
            continue;
        if (!array || !array->pixels || array->width != file->width || array->height != file->height ||
            array->frames != file->frames)
            return skf_fail(SKF_ERROR_ARGUMENT, "the array %s differs between ranks", channel->paths[i]);
        file->pixels = array->pixels;
    }
    return skf_ok();
}

static skf_status open_channel(skf_recording *recording, skf_camera_channel *channel, int64_t *frames)
{
    skf_context *context = recording->context;
    channel->files = SKF_TAKE(&recording->arena, channel->file_count, skf_recorded_file);
    skf_status status = skf_arena_status(&recording->arena, "the list of files");
    if (status.code == SKF_OK && context->layout->rank == 0)
        status = describe_channel(recording, channel);
    if (status.code == SKF_OK && context->layout->rank == 0)
        find_unlabelled_mosaic(recording, channel);
    SKF_TRY(skf_agree(context, status));
    SKF_TRY(
        skf_team_broadcast(context->team, channel->files, channel->file_count * sizeof *channel->files, 0));
    const skf_recorded_file *last = &channel->files[channel->file_count - 1];
    *frames = last->first + last->facts.frames;
    return skf_agree(context, find_arrays(recording, channel));
}

/* CFITSIO unpacks a gzipped file whole for each thread that opens it. Those copies get half of the memory,
 * and stay in the context's budget. */
static skf_status reserve_unpacking(skf_recording *recording, int64_t *unpacked)
{
    skf_context *context = recording->context;
    int64_t largest = 0;
    const char *path = "";
    for (const skf_camera_channel *channel = recording->channels;
         channel < recording->channels + recording->channel_count; channel++)
        for (int i = 0; i < channel->file_count; i++)
            if (channel->files[i].facts.unpacked > largest) {
                largest = channel->files[i].facts.unpacked;
                path = channel->paths[i];
            }
    const int64_t limit = (context->is_bound_given ? skf_room(context) : skf_memory_available()) / 2;
    SKF_TRY(skf_reserve(context, largest * recording->reader_count * recording->channel_count, unpacked));
    if (*unpacked <= limit)
        return skf_ok();
    return skf_fail(
        SKF_ERROR_MEMORY,
        "%s is gzipped, so every thread (%d on this node) unpacks it whole, which takes %.1f MiB, "
        "and the limit is %.1f MiB, half of the memory; gunzip it, or compress it with fpack instead",
        path, recording->reader_count * context->layout->node_ranks, skf_mib(*unpacked), skf_mib(limit));
}

skf_status skf_recording_open(skf_recording *recording, skf_context *context,
                              const skf_solar_options *options)
{
    *recording = (skf_recording){
        .context = context,
        .options = options,
        .channels = {{.paths = options->frames, .file_count = options->frame_files},
                     {.paths = options->defocused, .file_count = options->defocused_files}},
        .has_narrow_band = options->narrow_files > 0,
        .reader_count = skf_pool_threads(context->pool) + (options->burst > 0),
    };
    skf_camera_channel *twins = &recording->channels[1];
    if (recording->has_narrow_band)
        *twins = (skf_camera_channel){.paths = options->narrow, .file_count = options->narrow_files};
    recording->channel_count = twins->file_count > 0 ? 2 : 1;
    SKF_TRY(open_channel(recording, &recording->channels[0], &recording->frames));
    recording->width = recording->channels[0].files[0].facts.width;
    recording->height = recording->channels[0].files[0].facts.height;
    int64_t twin_frames = recording->frames;
    if (twins->file_count > 0)
        SKF_TRY(open_channel(recording, twins, &twin_frames));
    if (twin_frames != recording->frames)
        return skf_fail(SKF_ERROR_INPUT,
                        "there are %" PRId64 " %s frames and %" PRId64 " %s; they must come in pairs",
                        recording->frames, recording->has_narrow_band ? "broad-band" : "focused", twin_frames,
                        recording->has_narrow_band ? "of the narrow band" : "defocused");
    SKF_TRY(skf_agree(context, reserve_unpacking(recording, &recording->reserved)));

    skf_arena *arena = &recording->arena;
    recording->readers = SKF_TAKE(arena, recording->reader_count, skf_frame_reader);
    for (int i = 0; recording->readers && i < recording->reader_count; i++)
        recording->readers[i].rows = SKF_TAKE(arena, SKF_ROWS_AT_ONCE * recording->width, float);
    return skf_agree(context, skf_arena_status(arena, "reading frames"));
}

void skf_recording_close(skf_recording *recording)
{
    for (int channel = 0; channel < 2; channel++) {
        for (int i = 0; recording->readers && i < recording->reader_count; i++)
            skf_frame_cursor_close(&recording->readers[i].cursors[channel]);
        skf_cards_free(&recording->channels[channel].header);
    }
    if (recording->context)
        skf_release(recording->context, &recording->reserved);
    skf_arena_free(&recording->arena);
}

int skf_recording_file(const skf_recording *recording, int channel, int64_t frame)
{
    const skf_camera_channel *own = &recording->channels[channel];
    int low = 0;
    for (int high = own->file_count; high - low > 1;) {
        const int middle = (low + high) / 2;
        *(own->files[middle].first <= frame ? &low : &high) = middle;
    }
    return low;
}

skf_status skf_recording_read(skf_recording *recording, int channel, int64_t frame, int64_t first_row,
                              int64_t rows, int reader)
{
    const skf_camera_channel *own = &recording->channels[channel];
    const int i = skf_recording_file(recording, channel, frame);
    return skf_frame_file_read(&recording->readers[reader].cursors[channel], own->paths[i],
                               &own->files[i].facts, frame - own->files[i].first, first_row, rows,
                               recording->readers[reader].rows);
}

void skf_recording_foresee(const skf_recording *recording, int64_t frame)
{
    for (int channel = 0; channel < recording->channel_count; channel++) {
        const skf_camera_channel *own = &recording->channels[channel];
        const int i = skf_recording_file(recording, channel, frame);
        skf_frame_file_foresee(own->paths[i], &own->files[i].facts, frame - own->files[i].first);
    }
}

double skf_recording_time(skf_recording *recording, int64_t frame)
{
    const skf_camera_channel *own = &recording->channels[0];
    const int i = skf_recording_file(recording, 0, frame);
    return skf_frame_file_time(&recording->readers[0].cursors[0], own->paths[i], &own->files[i].facts,
                               frame - own->files[i].first);
}
