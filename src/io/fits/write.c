/* CFITSIO formats the header, in memory. The pixels go straight to the file, so CFITSIO never sees a path,
 * which it would parse for brackets and prefixes. */
#include "io/fits/write.h"

#include <endian.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "io/fits/cards.h"
#include "runtime/memory.h"
#include "runtime/numbers.h"

enum {
    TEXT_WIDTH = 68,
    HISTORY_WIDTH = 72,
    CHUNK = 256 << 10 /* bytes swapped at a time; they stay in cache until they are written */
};

/* Copies what fits in `width` columns of a card, and returns how many bytes that was. */
static size_t copy_printable(const char *text, size_t width, bool doubles_quotes, char *copy)
{
    size_t length = 0;
    for (size_t used = 0; text[length]; length++) {
        used += doubles_quotes && text[length] == '\'' ? 2 : 1;
        if (used > width)
            break;
        copy[length] = text[length] >= ' ' && text[length] <= '~' ? text[length] : '?';
    }
    copy[length] = '\0';
    return length;
}

static void add_card(fitsfile *file, const skf_card *card, int *error)
{
    if (!card->key)
        return;
    if (card->text && card->text[0]) {
        char text[SKF_CARD_WIDTH];
        copy_printable(card->text, TEXT_WIDTH, true, text);
        fits_write_key_str(file, card->key, text, card->comment, error);
    } else if (card->is_integer)
        fits_write_key_lng(file, card->key, (LONGLONG)card->number, card->comment, error);
    else if (isfinite(card->number))
        fits_write_key_dbl(file, card->key, card->number, -17, card->comment, error);
}

static bool inherits_origin(const skf_header *header)
{
    for (const char *card = header->inherited; card && *card; card += SKF_CARD_WIDTH)
        if (strncmp(card, "ORIGIN  =", 9) == 0)
            return true;
    return false;
}

/* Gives the cards that follow the mandatory ones, up to END. They are made in a file without pixels. */
static skf_status format_cards(const skf_header *header, char **cards)
{
    size_t size = SKF_FITS_BLOCK;
    void *memory = calloc(1, size);
    fitsfile *file = NULL;
    int error = memory ? 0 : MEMORY_ALLOCATION, count;
    fits_create_memfile(&file, &memory, &size, SKF_FITS_BLOCK, realloc, &error);
    fits_create_img(file, BYTE_IMG, 0, NULL, &error);
    for (int i = 0; i < header->count; i++)
        add_card(file, &header->cards[i], &error);
    if (!inherits_origin(header))
        add_card(file, &SKF_TEXT_CARD("ORIGIN", "Skyfold " SKF_VERSION, NULL), &error);
    for (const char *rest = header->history; rest && *rest;) {
        char line[SKF_CARD_WIDTH];
        rest += copy_printable(rest, HISTORY_WIDTH, false, line);
        fits_write_history(file, line, &error);
    }
    char *mandatory[] = {"SIMPLE", "BITPIX", "NAXIS", "EXTEND", "COMMENT"};
    fits_hdr2str(file, 0, mandatory, SKF_COUNT_OF(mandatory), cards, &count, &error);
    if (file)
        fits_close_file(file, &error);
    free(memory);
    if (!error)
        return skf_ok();
    char reason[FLEN_STATUS];
    fits_get_errstatus(error, reason);
    return skf_fail(SKF_ERROR_OUTPUT, "cannot make a FITS header: %s", reason);
}

static void print_header(FILE *stream, const skf_raster *raster, const char *inherited, const char *cards)
{
    fprintf(stream, "SIMPLE  = %20s%50s", "T", "");
    fprintf(stream, "BITPIX  = %20d%50s", raster->is_double ? -64 : -32, "");
    fprintf(stream, "NAXIS   = %20d%50s", raster->axes, "");
    for (int axis = 0; axis < raster->axes; axis++)
        fprintf(stream, "NAXIS%-3d= %20" PRId64 "%50s", axis + 1, raster->shape[axis], "");
    fprintf(stream, "%s%s", inherited ? inherited : "", cards);
    const int64_t length = ftell(stream);
    fprintf(stream, "%*s", (int)(skf_round_up(length, SKF_FITS_BLOCK) - length), "");
}

skf_status skf_fits_format_header(const skf_raster *raster, const skf_header *header, char **text)
{
    char *cards = NULL;
    size_t length;
    *text = NULL;
    const skf_status status = format_cards(header, &cards);
    FILE *stream = status.code == SKF_OK ? open_memstream(text, &length) : NULL;
    if (stream)
        print_header(stream, raster, header->inherited, cards);
    free(cards);
    if (stream && fclose(stream) == 0 && *text)
        return skf_ok();
    free(*text);
    *text = NULL;
    return status.code == SKF_OK ? skf_no_memory("a FITS header") : status;
}

static void to_big_endian(const char *restrict from, char *restrict to, int64_t bytes, bool is_double)
{
    if (is_double)
        for (int64_t i = 0; i < bytes; i += 8) {
            uint64_t word;
            memcpy(&word, from + i, 8);
            word = htobe64(word);
            memcpy(to + i, &word, 8);
        }
    else
        for (int64_t i = 0; i < bytes; i += 4) {
            uint32_t word;
            memcpy(&word, from + i, 4);
            word = htobe32(word);
            memcpy(to + i, &word, 4);
        }
}

static int64_t bytes_of(const skf_raster *raster)
{
    int64_t bytes = raster->is_double ? 8 : 4;
    for (int axis = 0; axis < raster->axes; axis++)
        bytes *= raster->shape[axis];
    return bytes;
}

skf_status skf_fits_append_pixels(skf_output *output, const skf_raster *raster)
{
    const int64_t bytes = bytes_of(raster);
    char *chunk = malloc(CHUNK);
    skf_status status = chunk ? skf_ok() : skf_no_memory("writing an image");
    for (int64_t done = 0; done < bytes && status.code == SKF_OK; done += CHUNK) {
        const int64_t length = skf_min(CHUNK, bytes - done);
        to_big_endian((const char *)raster->pixels + done, chunk, length, raster->is_double);
        status = skf_output_append(output, chunk, (size_t)length);
    }
    free(chunk);
    return status;
}

skf_status skf_fits_end_pixels(skf_output *output, const skf_raster *raster)
{
    const char padding[SKF_FITS_BLOCK] = {0};
    const int64_t bytes = bytes_of(raster);
    return skf_output_append(output, padding, (size_t)(skf_round_up(bytes, SKF_FITS_BLOCK) - bytes));
}

skf_status skf_fits_write_pixels(skf_output *output, const skf_raster *raster)
{
    SKF_TRY(skf_fits_append_pixels(output, raster));
    return skf_fits_end_pixels(output, raster);
}

skf_status skf_fits_write(const char *path, const skf_raster *raster, const skf_header *header)
{
    char *text;
    skf_output output;
    SKF_TRY(skf_fits_format_header(raster, header, &text));
    skf_status status = skf_output_open(path, &output);
    if (status.code == SKF_OK) {
        status = skf_output_append(&output, text, strlen(text));
        status = skf_output_close(&output,
                                  status.code == SKF_OK ? skf_fits_write_pixels(&output, raster) : status);
    }
    free(text);
    return status;
}
