/* The SER reader, and the repair of header cards that its texts and those of FITS files go through. */
#include <string.h>

#include "fuzz.h"
#include "solar/frames/file.h"

static void check_cards(const skf_cards *cards)
{
    require(cards->count == 0 || strlen(cards->text) == (size_t)cards->count * SKF_CARD_WIDTH);
    for (int i = 0; i < cards->count * SKF_CARD_WIDTH; i++)
        require(cards->text[i] >= ' ' && cards->text[i] <= '~');
}

static void read_frames(const skf_frame_file *file, size_t size)
{
    const int64_t count = file->width * file->height;
    require(count * file->frames <= (int64_t)size);
    float *pixels = malloc(count * sizeof *pixels);
    skf_frame_cursor cursor = {0};
    for (int64_t frame = 0; frame < file->frames; frame++) {
        require(succeeded(skf_frame_file_read(&cursor, "input.ser", file, frame, 0, file->height, pixels)));
        require(pixels[count - 1] >= 0 && pixels[count - 1] <= 65535);
    }
    skf_frame_cursor_close(&cursor);
    free(pixels);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    skf_cards cards = {0};
    skf_frame_file file;
    put_file("input.ser", data, size);
    const bool is_ser = size >= SKF_MAGIC_BYTES && skf_ser_frames.claims("input", (const char *)data) &&
                        !skf_fits_frames.claims("input", (const char *)data);
    if (is_ser && succeeded(skf_frame_file_describe("input.ser", NULL, &file, &cards)))
        read_frames(&file, size);
    if (size >= SKF_CARD_WIDTH)
        skf_cards_add(&cards, (const char *)data + size - SKF_CARD_WIDTH);
    check_cards(&cards);
    skf_cards_free(&cards);
    return 0;
}
