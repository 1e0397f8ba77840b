#include "imager/header.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <skyfold/units.h>

#include "io/fits/cards.h"
#include "runtime/numbers.h"

static const double degrees = 180 / M_PI;

typedef struct sky_frame {
    const char *name; /* casacore's */
    const char *longitude, *latitude, *system;
    double equinox;
} sky_frame;

static const sky_frame frames[] = {
    {"ICRS", "RA---SIN", "DEC--SIN", "ICRS", NAN},
    {"APP", "RA---SIN", "DEC--SIN", "GAPPT", NAN},
    {"GALACTIC", "GLON-SIN", "GLAT-SIN", "", NAN},
};

/* Its name is NULL if FITS has none for it. */
static sky_frame find_frame(const char *name)
{
    for (int i = 0; i < SKF_COUNT_OF(frames); i++)
        if (strcmp(name, frames[i].name) == 0)
            return frames[i];
    char year[16] = "";
    double equinox;
    if (sscanf(name, "%*1[BJ]%15[0-9.]", year) == 1 && skf_parse_number(year, &equinox).code == SKF_OK)
        return (sky_frame){name, "RA---SIN", "DEC--SIN", name[0] == 'B' ? "FK4" : "FK5", equinox};
    return (sky_frame){NULL, "RA---SIN", "DEC--SIN", "", NAN};
}

bool skf_is_fits_frame(const char *frame)
{
    return find_frame(frame).name;
}

/* Leaves `text` empty for a time that FITS cannot express. */
static void format_date(double mjd_seconds, char text[32])
{
    const double unix_epoch = 40587 * 86400.0, year_10000 = 2973484 * 86400.0;
    text[0] = '\0';
    if (!(mjd_seconds >= 0 && mjd_seconds < year_10000 - 1))
        return;
    const int64_t milliseconds = llround(1000 * mjd_seconds);
    const time_t seconds = (time_t)(milliseconds / 1000 - (int64_t)unix_epoch);
    struct tm date;
    const size_t length = strftime(text, 24, "%Y-%m-%dT%H:%M:%S", gmtime_r(&seconds, &date));
    snprintf(text + length, 8, ".%03d", (int)(milliseconds % 1000));
}

static void format_weighting(const skf_image_options *options, char text[32])
{
    if (options->weighting == SKF_WEIGHT_BRIGGS)
        snprintf(text, 32, "Briggs'(%g)", options->robustness);
    else
        snprintf(text, 32, "%s", options->weighting == SKF_WEIGHT_UNIFORM ? "uniform" : "natural");
}

double skf_reference_pixel(const skf_plan_options *geometry, int axis)
{
    const int64_t middle = (axis ? geometry->pixels_y : geometry->pixels_x) / 2;
    return (double)middle + 1 -
           (axis ? geometry->centre_y / geometry->scale_y : geometry->centre_x / geometry->scale_x);
}

skf_status skf_format_image_header(const skf_raster *raster, const skf_observation *observation,
                                   const skf_plan_options *geometry, const skf_image_label *label,
                                   char **text)
{
    const skf_input *input = observation->inputs->inputs;
    const sky_frame frame = find_frame(skf_selected_field(input)->frame);
    const bool is_mfs = label->part.channel == SKF_MFS;
    const double low = observation->channels.parts[is_mfs ? 0 : label->part.channel].low;
    const double high =
        observation->channels.parts[is_mfs ? observation->channels.count - 1 : label->part.channel].high;
    const double scale = geometry->scale_x * degrees, ra = fmod(observation->centre.ra * degrees, 360);
    const double start =
        input->format == SKF_FORMAT_BINMS ? NAN : observation->intervals.parts[label->part.interval].first;
    char date[32], weighting[32];
    format_date(start, date);
    format_weighting(&observation->options, weighting);

    const skf_band *band = input->bands;
    const double rest =
        observation->options.rest_frequency > 0 ? observation->options.rest_frequency : band->rest_frequency;
    const bool has_site = label->is_cube && hypot(input->site[0], input->site[1]) > 0;
    char logicals[2 * SKF_CARD_WIDTH + 1];
    snprintf(logicals, sizeof logicals, "%-29s%-51s%-29s%-51s", "EXTEND  =", "T",
             "CASAMBM =", "T / the beams are in a table");

    const skf_card cards[] = {
        SKF_TEXT_CARD("BUNIT", label->is_model ? "JY/PIXEL" : "JY/BEAM", NULL),
        SKF_TEXT_CARD("BTYPE", "Intensity", NULL),
        SKF_REAL_CARD("BMAJ", label->beam.major * scale, "[deg] FWHM of the beam"),
        SKF_REAL_CARD("BMIN", label->beam.minor * scale, "[deg]"),
        SKF_REAL_CARD("BPA", label->beam.angle * degrees, "[deg] from north through east"),
        SKF_TEXT_CARD("TELESCOP", input->telescope, NULL),
        SKF_TEXT_CARD("OBSERVER", input->observer, NULL),
        SKF_TEXT_CARD("OBJECT", skf_selected_field(input)->name, NULL),
        SKF_TEXT_CARD("DATE-OBS", date, "the first time step"),
        SKF_REAL_CARD("MJD-OBS", date[0] ? start / 86400 : NAN, NULL),
        SKF_TEXT_CARD("RADESYS", frame.system, NULL),
        SKF_REAL_CARD("EQUINOX", frame.equinox, NULL),
        SKF_REAL_CARD("LONPOLE", 180, NULL),
        SKF_TEXT_CARD("CTYPE1", frame.longitude, NULL),
        SKF_REAL_CARD("CRPIX1", skf_reference_pixel(geometry, 0), NULL),
        SKF_REAL_CARD("CRVAL1", ra < 0 ? ra + 360 : ra, "the phase centre"),
        SKF_REAL_CARD("CDELT1", -scale, NULL),
        SKF_TEXT_CARD("CUNIT1", "deg", NULL),
        SKF_TEXT_CARD("CTYPE2", frame.latitude, NULL),
        SKF_REAL_CARD("CRPIX2", skf_reference_pixel(geometry, 1), NULL),
        SKF_REAL_CARD("CRVAL2", observation->centre.dec * degrees, NULL),
        SKF_REAL_CARD("CDELT2", scale, NULL),
        SKF_TEXT_CARD("CUNIT2", "deg", NULL),
        SKF_TEXT_CARD("CTYPE3", "FREQ", NULL),
        SKF_REAL_CARD("CRPIX3", 1, NULL),
        SKF_REAL_CARD("CRVAL3", (low + high) / 2,
                      label->is_cube ? "the middle of the first plane" : "the middle of the band"),
        SKF_REAL_CARD("CDELT3", high > low ? high - low : 1, "its width"),
        SKF_TEXT_CARD("CUNIT3", "Hz", NULL),
        SKF_TEXT_CARD("SPECSYS", band->frame, NULL),
        SKF_REAL_CARD("RESTFRQ", rest > 0 ? rest : NAN, "[Hz]"),
        SKF_REAL_CARD("OBSGEO-X", has_site ? input->site[0] : NAN, "[m]"),
        SKF_REAL_CARD("OBSGEO-Y", has_site ? input->site[1] : NAN, "[m]"),
        SKF_REAL_CARD("OBSGEO-Z", has_site ? input->site[2] : NAN, "[m]"),
        SKF_TEXT_CARD("CTYPE4", "STOKES", NULL),
        SKF_REAL_CARD("CRPIX4", 1, NULL),
        SKF_REAL_CARD("CRVAL4", label->pol == SKF_POL_YX ? SKF_POL_XY : label->pol, NULL),
        SKF_REAL_CARD("CDELT4", 1, NULL),
        SKF_REAL_CARD("WSCIMGWG", label->weight_sum, "the sum of the imaging weights"),
        SKF_REAL_CARD("WSCVWSUM", label->visibility_weight_sum, "the sum of the data's weights"),
        SKF_TEXT_CARD("WSCWEIGH", weighting, NULL),
        SKF_TEXT_CARD("WSCDATAC", input->data_column, "the column that was read"),
        SKF_REAL_CARD("SKFEPS", observation->options.epsilon, "the relative L2 error asked for"),
    };
    const skf_header header = {cards, SKF_COUNT_OF(cards), observation->options.history,
                               label->is_cube ? logicals : NULL};
    return skf_fits_format_header(raster, &header, text);
}

skf_status skf_write_image_header(skf_output *output, const skf_raster *raster,
                                  const skf_observation *observation, const skf_plan_options *geometry,
                                  const skf_image_label *label)
{
    char *text;
    SKF_TRY(skf_format_image_header(raster, observation, geometry, label, &text));
    const skf_status status = skf_output_append(output, text, strlen(text));
    free(text);
    return status;
}
