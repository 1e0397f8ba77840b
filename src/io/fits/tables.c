/* Binary tables that follow an image. */
#include <stdlib.h>
#include <string.h>

#include "io/fits/cards.h"
#include "io/fits/write.h"
#include "runtime/numbers.h"

static void fill_table(fitsfile *file, const skf_fits_table *table, int *error)
{
    fits_create_tbl(file, BINARY_TBL, table->rows, table->columns, table->names, table->forms, table->units,
                    table->name, error);
    for (const skf_card *card = table->cards; card->key; card++)
        fits_write_key_lng(file, card->key, (LONGLONG)card->number, card->comment, error);
    for (int64_t row = 0; row < table->rows; row++) {
        double cells[SKF_MOST_COLUMNS];
        table->fill(table->context, row, cells);
        for (int column = 0; column < table->columns; column++)
            fits_write_col_dbl(file, column + 1, row + 1, 1, 1, &cells[column], error);
    }
}

skf_status skf_fits_write_table(skf_output *output, const skf_fits_table *table)
{
    size_t size = SKF_FITS_BLOCK;
    void *memory = calloc(1, size);
    fitsfile *file = NULL;
    LONGLONG start = 0, data_start, end = 0;
    int error = memory ? 0 : MEMORY_ALLOCATION;
    fits_create_memfile(&file, &memory, &size, SKF_FITS_BLOCK, realloc, &error);
    fits_create_img(file, BYTE_IMG, 0, NULL, &error);
    fill_table(file, table, &error);
    if (!error)
        fits_get_hduaddrll(file, &start, &data_start, &end, &error);
    if (file)
        fits_close_file(file, &error);
    const skf_status status =
        error ? skf_fail(SKF_ERROR_OUTPUT, "cannot make the table %s of %s", table->name, output->path)
              : skf_output_append(output, (char *)memory + start, (size_t)(end - start));
    free(memory);
    return status;
}

static void fill_beam(const void *planes, int64_t row, double *cells)
{
    const skf_plane_facts *own = (const skf_plane_facts *)planes + row;
    const double degrees = 180 / M_PI;
    const double values[] = {own->major * degrees * 3600,
                             own->minor * degrees * 3600,
                             own->angle * degrees,
                             (double)row,
                             0,
                             own->weight};
    memcpy(cells, values, sizeof values);
}

/* As CASA writes and reads it. */
skf_status skf_fits_write_beams(skf_output *output, const skf_plane_facts *planes, int count)
{
    char *names[] = {"BMAJ", "BMIN", "BPA", "CHAN", "POL", "WEIGHT"};
    char *forms[] = {"1E", "1E", "1E", "1J", "1J", "1D"}, *units[] = {"arcsec", "arcsec", "deg", "", "", ""};
    const skf_card cards[] = {SKF_INTEGER_CARD("EXTVER", 1, NULL),
                              SKF_INTEGER_CARD("NCHAN", count, NULL),
                              SKF_INTEGER_CARD("NPOL", 1, NULL),
                              {0}};
    return skf_fits_write_table(output, &(skf_fits_table){"BEAMS", cards, SKF_COUNT_OF(names), names, forms,
                                                          units, count, fill_beam, planes});
}
