#include "io/fits/wcs.h"

#include <ctype.h>
#include <math.h>
#include <string.h>
#include <strings.h>
#include <time.h>

#include <spc.h>
#include <wcsunits.h>

#include "runtime/numbers.h"

double skf_unit_ratio(const char *unit, const char *wanted)
{
    char standard[4 * sizeof(skf_card_text)]; /* a translation may be longer */
    double scale, offset, power;
    snprintf(standard, sizeof(skf_card_text), "%s", unit);
    if (wcsutrn(0, standard) > 0 || wcsunits(standard, wanted, &scale, &offset, &power))
        return NAN;
    return offset == 0 && power == 1 ? scale : NAN;
}

bool skf_is_temperature(const char *unit)
{
    skf_card_text word;
    snprintf(word, sizeof word, "%.*s", (int)strcspn(unit, " ("), unit);
    return !isnan(skf_unit_ratio(word, "K"));
}

double skf_axis_unit(const skf_cards *cards, int axis, const char *wanted)
{
    skf_card_text unit;
    skf_cards_text(cards, "CUNIT", axis, unit);
    return !unit[0] || strncasecmp(unit, wanted, strlen(wanted)) == 0 ? 1 : skf_unit_ratio(unit, wanted);
}

/* PC1_2, or PC01_02 and PC001002 as drafts of the standard had it. NaN if it is missing. */
static double element(const skf_cards *cards, const char *matrix, int i, int j)
{
    skf_card_text keys[3];
    snprintf(keys[0], sizeof keys[0], "%s%d_%d", matrix, i, j);
    snprintf(keys[1], sizeof keys[1], "%s%02d_%02d", matrix, i, j);
    snprintf(keys[2], sizeof keys[2], "%s%03d%03d", matrix, i, j);
    double value = NAN;
    for (int k = 0; k < SKF_COUNT_OF(keys) && isnan(value); k++)
        value = skf_cards_number(cards, keys[k], 0, NAN);
    return value;
}

static bool has_matrix(const skf_cards *cards, const char *matrix, int axis)
{
    if (axis > 2)
        return !isnan(element(cards, matrix, axis, axis));
    for (int k = 0; k < 4; k++)
        if (!isnan(element(cards, matrix, k / 2 + 1, k % 2 + 1)))
            return true;
    return false;
}

/* Of the three spellings in Calabretta and Greisen (2002), PC goes before CD, and that before CROTA. But some
 * writers leave the defaults of PC and CDELT beside a CD. */
double skf_axis_step(const skf_cards *cards, int i, int j)
{
    const double pc = element(cards, "PC", i, j), cd = element(cards, "CD", i, j);
    const double scale = skf_cards_number(cards, "CDELT", i, NAN);
    if (has_matrix(cards, "CD", i) && (!has_matrix(cards, "PC", i) || isnan(scale) || scale == 1))
        return isnan(cd) ? 0 : cd;
    if (has_matrix(cards, "PC", i))
        return (isnan(scale) ? 1 : scale) * (isnan(pc) ? i == j : pc);
    const double degrees = skf_cards_number(cards, "CROTA", 2, skf_cards_number(cards, "CROTA", 1, 0));
    const double turn = i <= 2 && j <= 2 ? degrees * M_PI / 180 : 0;
    return skf_cards_number(cards, "CDELT", j, 0) * (i == j ? cos(turn) : (i - j) * sin(turn));
}

/* By the FITS standard, either of RADESYS and EQUINOX implies the other. AIPS has -1 for apparent places, and
 * 1979.9 for the VLA's B1950. */
void skf_equatorial_frame(const char *system, double equinox, char frame[16])
{
    const bool has_year = equinox > 1700 && equinox < 2300;
    if (!system[0] && has_year)
        system = equinox < 1984 ? "FK4" : "FK5";
    if (equinox == -1 || strcasecmp(system, "GAPPT") == 0)
        snprintf(frame, 16, "APP");
    else if (strncasecmp(system, "FK4", 3) == 0)
        snprintf(frame, 16, "B%.7g", has_year && fabs(equinox - 1979.9) > 1e-3 ? equinox : 1950);
    else if (strcasecmp(system, "FK5") == 0)
        snprintf(frame, 16, "J%.7g", has_year ? equinox : 2000);
    else
        snprintf(frame, 16, "%.15s", strcasecmp(system, "ICRS") == 0 ? "ICRS" : system);
}

void skf_sky_frame(const skf_cards *cards, char frame[16])
{
    skf_card_text text;
    if (!*skf_cards_text(cards, "RADESYS", 0, text))
        skf_cards_text(cards, "RADECSYS", 0, text);
    skf_equatorial_frame(text, skf_cards_equinox(cards), frame);
    if (strncmp(skf_cards_text(cards, "CTYPE", 1, text), "GLON", 4) == 0)
        snprintf(frame, 16, "GALACTIC");
}

/* Without SPECSYS, AIPS has the frame in VELREF, or after the axis's type as in FREQ-LSR. */
void skf_spectral_frame_of(const skf_cards *cards, int axis, char frame[16])
{
    static const char *const short_names[][2] = {{"TOPO", "TOPOCENT"}, {"BARY", "BARYCENT"},
                                                 {"GEO", "GEOCENTR"},  {"LSR", "LSRK"},
                                                 {"REST", "SOURCE"},   {"UNDEFINED", ""}};
    skf_card_text text = "", type = "";
    const double reference = skf_cards_number(cards, "VELREF", 0, 0);
    if (!*skf_cards_text(cards, "SPECSYS", 0, text) &&
        spcaips(skf_cards_text(cards, "CTYPE", axis, type),
                reference > 0 && reference < 512 ? (int)reference : 0, (skf_card_text){0}, text) > 0)
        text[0] = '\0';
    for (char *letter = text; *letter; letter++)
        *letter = (char)toupper((unsigned char)*letter);
    const char *name = text;
    for (int i = 0; i < SKF_COUNT_OF(short_names); i++)
        if (strcmp(text, short_names[i][0]) == 0)
            name = short_names[i][1];
    snprintf(frame, 16, "%.15s", name);
}

double skf_rest_frequency(const skf_cards *cards)
{
    const double hertz = skf_cards_number(cards, "RESTFRQ", 0, skf_cards_number(cards, "RESTFREQ", 0, 0));
    return hertz > 0 && isfinite(hertz) ? hertz : 0;
}

bool skf_frequency_axis(const skf_cards *cards, int axis, double *first, double *step)
{
    skf_card_text stated = "", type = "", unit = "";
    char linear_in;
    const double reference = skf_cards_number(cards, "VELREF", 0, 0);
    skf_cards_text(cards, "CTYPE", axis, stated);
    if (spcaips(stated, reference > 0 && reference < 512 ? (int)reference : 0, type, (skf_card_text){0}) >
            0 ||
        spctyp(type, NULL, NULL, NULL, unit, NULL, &linear_in, NULL) || linear_in != 'F')
        return false;
    const double scale = skf_axis_unit(cards, axis, unit);
    double hertz, slope;
    if (spcspx(type, skf_cards_number(cards, "CRVAL", axis, NAN) * scale, skf_rest_frequency(cards), 0,
               &(char){0}, &linear_in, &(int){0}, &hertz, &slope))
        return false;
    *step = slope * skf_axis_step(cards, axis, axis) * scale;
    *first = hertz + (1 - skf_cards_number(cards, "CRPIX", axis, 1)) * *step;
    return isfinite(*first);
}

/* CFITSIO knows both 1996-10-27 and 27/10/96. */
double skf_start_time(const skf_cards *cards)
{
    skf_card_text text;
    struct tm date = {0};
    double seconds;
    int error = 0;
    if (fits_str2time((char *)skf_cards_text(cards, "DATE-OBS", 0, text), &date.tm_year, &date.tm_mon,
                      &date.tm_mday, &date.tm_hour, &date.tm_min, &seconds, &error) ||
        date.tm_mon == 0)
        return NAN;
    date.tm_year -= 1900;
    date.tm_mon--;
    return (double)timegm(&date) + seconds + SKF_UNIX_EPOCH;
}
