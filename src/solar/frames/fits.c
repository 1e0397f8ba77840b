/* Frames in a FITS file, plain or gzipped, padded or not. */
#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "io/fits/read.h"
#include "runtime/memory.h"
#include "runtime/numbers.h"
#include "solar/frames/units.h"

enum {
    CARD = 80,
    NAXIS3_AT = 5 * CARD, /* bytes into the file; the standard fixes the order of the first cards */
};

typedef struct open_fits {
    fitsfile *fits;
    int64_t length; /* of a plain file; INT64_MAX for a gzipped one */
    void *map;      /* NULL unless the file is unfinished */
    size_t map_bytes;
} open_fits;

/* CFITSIO can be built without locks of its own. */
static pthread_mutex_t library_lock = PTHREAD_MUTEX_INITIALIZER;

static void enter_library(void)
{
    if (!fits_is_reentrant())
        pthread_mutex_lock(&library_lock);
}

static skf_status leave_library(int error, const char *path)
{
    char reason[FLEN_STATUS];
    fits_get_errstatus(error, reason);
    if (!fits_is_reentrant())
        pthread_mutex_unlock(&library_lock);
    if (error == END_OF_FILE || error == READ_ERROR || error == NO_END)
        return skf_fail(SKF_ERROR_INPUT, "%s is truncated: it ends before its header says that it should",
                        path);
    return error ? skf_fail(SKF_ERROR_INPUT, "cannot read %s as FITS: %s", path, reason) : skf_ok();
}

static bool is_gzip(const void *magic)
{
    return memcmp(magic, "\x1f\x8b", 2) == 0;
}

static bool claims(const char *path, const char *magic)
{
    (void)path;
    return memcmp(magic, "SIMPLE  ", 8) == 0 || is_gzip(magic);
}

/* CFITSIO reads only whole records, and no more planes than NAXIS3 counts. So a file that ends within a
 * record is mapped, over zeros; and a count that is too low is put right in the map. */
static void map_if_unfinished(open_fits *self, const char *path, int64_t planes)
{
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return;
    self->length = lseek(descriptor, 0, SEEK_END);
    if (self->length > SKF_FITS_BLOCK && (self->length % SKF_FITS_BLOCK != 0 || planes)) {
        self->map_bytes = skf_round_up(self->length, SKF_FITS_BLOCK);
        void *map = mmap(NULL, self->map_bytes, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (map != MAP_FAILED &&
            mmap(map, self->length, PROT_READ, MAP_PRIVATE | MAP_FIXED, descriptor, 0) == map)
            self->map = map;
        else if (map != MAP_FAILED)
            munmap(map, self->map_bytes);
    }
    close(descriptor);
    if (self->map && planes && mprotect(self->map, SKF_FITS_BLOCK, PROT_READ | PROT_WRITE) == 0) {
        char card[CARD + 1];
        snprintf(card, sizeof card, "NAXIS3  = %20" PRId64 "%50s", planes, "");
        memcpy((char *)self->map + NAXIS3_AT, card, CARD);
    }
}

/* Of a cube whose writer stopped before it could count them: the planes that the file holds, and `claimed`.
 * Else 0. */
static int64_t count_planes(const open_fits *self, const char *path, int64_t *claimed)
{
    LONGLONG shape[3] = {0}, start, end;
    int error = 0, bits, axes;
    char key[8] = "", next[8] = "";
    if (fits_get_img_paramll(self->fits, 3, &bits, &axes, shape, &error) || axes != 3 ||
        fits_get_hduaddrll(self->fits, NULL, &start, &end, &error) || self->length <= end ||
        skf_min(shape[0], shape[1]) < SKF_SOLAR_MIN_TILE)
        return 0;
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return 0;
    const bool goes_on = pread(descriptor, key, sizeof key, NAXIS3_AT) > 0 &&
                         memcmp(key, "NAXIS3  ", 8) == 0 && pread(descriptor, next, sizeof next, end) > 0 &&
                         memcmp(next, "XTENSION", 8) != 0 && memcmp(next, "SIMPLE  ", 8) != 0;
    close(descriptor);
    const int64_t planes = (self->length - start) / shape[0] / shape[1] / (abs(bits) / 8);
    *claimed = shape[2];
    return goes_on && planes > shape[2] ? planes : 0;
}

static void close_file(void *handle)
{
    open_fits *self = handle;
    int ignored = 0;
    enter_library();
    if (self->fits)
        fits_close_file(self->fits, &ignored);
    leave_library(0, "");
    if (self->map)
        munmap(self->map, self->map_bytes);
    free(self);
}

static skf_status open_file(const char *path, const skf_frame_file *file, void **handle)
{
    open_fits *self = *handle = calloc(1, sizeof *self);
    if (!self)
        return skf_no_memory("opening a file");
    self->length = INT64_MAX;
    if (!file->unpacked)
        map_if_unfinished(self, path, file->counted_planes);
    int error = 0;
    enter_library();
    if (self->map)
        fits_open_memfile(&self->fits, "frames", READONLY, &self->map, &self->map_bytes, 0, NULL, &error);
    else
        skf_fits_open(&self->fits, path, &error);
    const skf_status status = leave_library(error, path);
    if (status.code != SKF_OK) {
        close_file(self);
        *handle = NULL;
    }
    return status;
}

static skf_status read_rows(void *handle, const char *path, const skf_frame_file *file, int64_t plane,
                            int64_t first_row, int64_t rows, float *values)
{
    const open_fits *self = handle;
    int error = 0;
    enter_library();
    skf_units_read(self->fits, file, plane, first_row, rows, values, &error);
    const size_t kept = sysconf(_SC_PAGESIZE); /* it may hold the count */
    if (self->map_bytes > kept &&
        self->map) /* or all that was ever read would count as this process's memory */
        madvise((char *)self->map + kept, self->map_bytes - kept, MADV_DONTNEED);
    return leave_library(error, path);
}

static double time_of(void *handle, const skf_frame_file *file, int64_t frame)
{
    enter_library();
    const double time = skf_units_time(((open_fits *)handle)->fits, file, frame);
    leave_library(0, "");
    return time;
}

static skf_status describe_open_file(const open_fits *self, const char *path, skf_frame_file *file,
                                     skf_cards *cards)
{
    int error = 0;
    enter_library();
    const int64_t end = skf_units_describe(self->fits, self->length, file, cards, &error);
    SKF_TRY(leave_library(error, path));
    if (!file->unit)
        return skf_fail(SKF_ERROR_INPUT, "%s holds no image of two or more axes, or is truncated before it",
                        path);
    if (file->unpacked)
        file->unpacked = skf_max(file->unpacked, end);
    return skf_ok();
}

/* The least that a gzipped file unpacks to; 0 for another file. Its last four bytes hold that modulo 4 GiB,
 * and packing never doubles a file. */
static int64_t least_unpacked_bytes(const char *path)
{
    FILE *stream = fopen(path, "rbe");
    if (!stream)
        return 0;
    unsigned char bytes[4];
    int64_t size = 0;
    if (fread(bytes, 2, 1, stream) == 1 && is_gzip(bytes) && fseeko(stream, -4, SEEK_END) == 0 &&
        fread(bytes, 4, 1, stream) == 1) {
        for (int i = 0; i < 4; i++)
            size |= (int64_t)bytes[i] << 8 * i;
        size = skf_max(size, ftello(stream) / 2);
    }
    fclose(stream);
    return size;
}

static skf_status describe(const char *path, skf_frame_file *file, skf_cards *cards)
{
    void *fits;
    file->unpacked = least_unpacked_bytes(path);
    if (file->unpacked && file->unpacked > skf_memory_available())
        return skf_fail(
            SKF_ERROR_MEMORY,
            "%s is gzipped, and unpacks to %.1f MiB or more, beyond the free memory; gunzip it, or "
            "compress it with fpack instead",
            path, skf_mib(file->unpacked));
    SKF_TRY(open_file(path, file, &fits));
    int64_t claimed = 0;
    enter_library();
    file->counted_planes = file->unpacked ? 0 : count_planes(fits, path, &claimed);
    leave_library(0, "");
    if (file->counted_planes) {
        close_file(fits);
        SKF_TRY(open_file(path, file, &fits));
    }
    const skf_status status = describe_open_file(fits, path, file, cards);
    if (file->counted_planes)
        file->promised = claimed;
    close_file(fits);
    return status;
}

const skf_frame_format skf_fits_frames = {claims, describe, open_file, read_rows, time_of, close_file};
