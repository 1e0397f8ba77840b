#include "io/vis/simulate/scene.h"

#include <math.h>
#include <string.h>

#include <skyfold/block.h>

#include "runtime/numbers.h"

#define DEGREE (M_PI / 180)
#define SIDEREAL_RATE (2 * M_PI * 1.00273790935 / 86400) /* radians a second */

enum {
    DISHES = 64,
    MOST_STEPS = 1000000,
    MOST_CHANNELS = 65536
};

static const struct array {
    const char *name, *telescope;
    int antennas;
    const double (*layout)[3];
    double latitude, longitude, diameter; /* degrees, metres */
} arrays[] = {
    {"dishes", "DISHES", DISHES, NULL, -30.7, 21.4, 13.5},
    {"mwa", "MWA", SKF_MWA_TILES, skf_mwa_layout, -26.7033, 116.6711, 4},
    {"ska-low", "SKA-LOW", SKF_SKA_LOW_STATIONS, skf_ska_low_layout, -26.824722, 116.764448, 38},
    {"lofar", "LOFAR", SKF_LOFAR_FIELDS, skf_lofar_layout, 52.915119, 6.8698328, 31},
};

skf_status(skf_simulation_init)(skf_simulation *simulation, const char *preset)
{
    static const struct {
        const char *name, *array;
        double declination, hours, low_mhz, high_mhz, arcseconds;
        int steps, channels, pixels;
    } presets[] = {
        {"small", "dishes", -45, 4, 900, 1400, 2, 12, 4, 512},
        {"dense", "dishes", -45, 4, 1200, 1400, 2, 200, 64, 2048},
        {"wide", "mwa", -55, 1, 140, 170, 45, 14, 16, 2048},
        {"large", "ska-low", -40, 4, 130, 150, 2.5, 8, 16, 4096},
        {"survey", "dishes", -45, 1, 1284, 1337.5, 1.5, 450, 64, 4096},
        {"lofar", "lofar", 35, 1, 143, 144.953, 1.5, 450, 40, 8192},
        {"snapshot", "mwa", -55, 1.0 / 30, 170, 177.68, 25, 30, 48, 4096},
    };
    for (int i = 0; i < SKF_COUNT_OF(presets); i++) {
        if (strcmp(preset, presets[i].name) != 0)
            continue;
        SKF_SIZED_START(simulation, observer);
        simulation->array = presets[i].array;
        simulation->declination = presets[i].declination * DEGREE;
        simulation->duration = presets[i].hours * 3600;
        simulation->steps = presets[i].steps;
        simulation->channels = presets[i].channels;
        simulation->low_frequency = presets[i].low_mhz * 1e6;
        simulation->high_frequency = presets[i].high_mhz * 1e6;
        simulation->pixels = presets[i].pixels;
        simulation->scale = presets[i].arcseconds * DEGREE / 3600;
        simulation->source_count = 12;
        simulation->noise = 1;
        simulation->flagged = 0.03;
        simulation->seed = 1;
        return skf_ok();
    }
    return skf_fail(
        SKF_ERROR_ARGUMENT,
        "there is no preset '%.80s'; there are small, dense, wide, large, survey, lofar and snapshot",
        preset);
}

static skf_status check_options(const skf_simulation *options)
{
    const struct {
        const char *what;
        double value, least, most;
    } limits[] = {
        {"declination in degrees", options->declination / DEGREE, -90, 90},
        {"duration in hours", options->duration / 3600, 1e-3, 1000},
        {"number of time steps", (double)options->steps, 1, MOST_STEPS},
        {"number of channels", (double)options->channels, 1, MOST_CHANNELS},
        {"low frequency in MHz", options->low_frequency / 1e6, 1, 1e7},
        {"size", (double)options->pixels, 1, SKF_MAX_PIXELS},
        {"scale in degrees", options->scale / DEGREE, 1e-15, 90},
        {"number of sources", options->source_count, 0, SKF_MAX_SOURCES},
        {"noise", options->noise, 0, 1e30},
        {"flagged share", options->flagged, 0, 1},
    };
    for (int i = 0; i < SKF_COUNT_OF(limits); i++)
        if (!(limits[i].value >= limits[i].least && limits[i].value <= limits[i].most))
            return skf_fail(SKF_ERROR_ARGUMENT, "the %s must be from %g to %g, not %g", limits[i].what,
                            limits[i].least, limits[i].most, limits[i].value);
    if (!(options->high_frequency > options->low_frequency && options->high_frequency <= 1e14))
        return skf_fail(SKF_ERROR_ARGUMENT,
                        "the band cannot go from %g MHz to %g MHz; give both its low and its high end",
                        options->low_frequency / 1e6, options->high_frequency / 1e6);
    return skf_ok();
}

static void lay_out(const struct array *array, skf_scene *scene)
{
    const double sine = sin(array->latitude * DEGREE), cosine = cos(array->latitude * DEGREE);
    const double equator = 6378137, eccentricity2 = 6.69437999014e-3; /* WGS 84 */
    const double normal = equator / sqrt(1 - eccentricity2 * sine * sine);
    scene->telescope = array->telescope;
    scene->antennas = array->antennas;
    scene->diameter = array->diameter;
    scene->longitude = array->longitude * DEGREE;
    scene->site[0] = normal * cosine * cos(scene->longitude);
    scene->site[1] = normal * cosine * sin(scene->longitude);
    scene->site[2] = normal * (1 - eccentricity2) * sine;
    for (int i = 0; i < array->antennas; i++) {
        /* Without a layout, a dense core and a few far dishes, as in today's mid-frequency arrays: a spiral
         * with radii from 75 m to 4 km. */
        const double golden_angle = M_PI * (3 - sqrt(5)), radius = 75 * pow(4000 / 75.0, i / (DISHES - 1.0));
        const double spiral[3] = {radius * cos(i * golden_angle), radius * sin(i * golden_angle), 0};
        const double *local = array->layout ? array->layout[i] : spiral;
        scene->positions[i][0] = local[2] * cosine - local[1] * sine;
        scene->positions[i][1] = local[0];
        scene->positions[i][2] = local[2] * sine + local[1] * cosine;
    }
}

double skf_sidereal_time(double time)
{
    const double j2000 = 51544.5 * 86400;
    return fmod(280.46061837 * DEGREE + SIDEREAL_RATE * (time - j2000), 2 * M_PI);
}

skf_status skf_scene_init(const skf_simulation *options, const char *path, skf_scene *scene)
{
    SKF_TRY(check_options(options));
    const struct array *array = arrays;
    while (strcmp(array->name, options->array) != 0)
        if (++array == arrays + SKF_COUNT_OF(arrays))
            return skf_fail(SKF_ERROR_ARGUMENT,
                            "there is no array '%.80s'; there are dishes, mwa, ska-low and lofar",
                            options->array);
    *scene = (skf_scene){
        .options = options,
        .path = path,
        .ra = 1,
        .interval = options->duration / (double)options->steps,
        .channel_width = (options->high_frequency - options->low_frequency) / (double)options->channels,
        .rows = options->steps * array->antennas * (array->antennas - 1) / 2,
    };
    lay_out(array, scene);
    /* In early 2000, when J2000 coordinates needed no precession. */
    const double day = 51550 * 86400.0;
    const double transit =
        day + remainder(scene->ra - scene->longitude - skf_sidereal_time(day), 2 * M_PI) / SIDEREAL_RATE;
    scene->first_time = round(transit - (options->duration - scene->interval) / 2);
    return skf_ok();
}
