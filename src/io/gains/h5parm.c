/* Gains from an H5parm, the format of LoSoTo (de Gasperin et al. 2019) and DP3. Each table is taken at its
 * nearest time, frequency and direction. */
#include <errno.h>
#include <math.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "io/gains/gains.h"
#include "io/gains/soltab.h"
#include "runtime/memory.h"

enum {
    MOST_FACTORS = 8,
    STORED_NAME = 16, /* letters, to which the format cuts the name of an antenna */
};

/* Between a facet and its direction. */
static const double farthest_degrees = 45;

/* A table, and its indices of what the caller counts. */
typedef struct factor {
    skf_soltab table;
    bool is_phase, is_whole;
    int *antennas, *directions, hands[2];
    int64_t nodes[2][SKF_GAIN_WINDOW];
} factor;

typedef struct h5parm {
    skf_gains gains;
    skf_arena arena;
    hid_t file;
    factor factors[MOST_FACTORS];
    int factor_count, antenna_count, frequency_count;
    const skf_label *antennas; /* of the first table that has any */
} h5parm;

/* A table's own messages speak of "it". */
static skf_status about(const h5parm *self, const factor *f, skf_status status)
{
    if (status.code != SKF_ERROR_INPUT)
        return status;
    return skf_fail(status.code, "cannot use the table %s of %s: %s", f->table.name.text, self->gains.path,
                    status.message);
}

static int find_label(const skf_label *labels, int64_t count, const char *text)
{
    for (int i = 0; i < count; i++)
        if (strcmp(labels[i].text, text) == 0)
            return i;
    return -1;
}

/* Using it. */

static int find_antenna(const skf_gains *gains, const char *name)
{
    const h5parm *self = (const h5parm *)gains;
    char cut[STORED_NAME + 1];
    snprintf(cut, sizeof cut, "%.*s", STORED_NAME, name);
    if (!self->antennas)
        return 0;
    int antenna = find_label(self->antennas, self->antenna_count, name);
    if (antenna < 0)
        antenna = find_label(self->antennas, self->antenna_count, cut);
    for (int i = 0; i < self->factor_count && antenna >= 0; i++)
        if (self->factors[i].antennas[antenna] < 0)
            return -1;
    return antenna;
}

static skf_status check_axis(const skf_soltab *table, skf_soltab_axis axis, const double *values,
                             int64_t count, const char *path)
{
    const double unit = axis == SKF_BY_TIME ? 86400 : 1e6;
    for (int64_t i = 0; i < count; i++)
        if (!skf_soltab_covers(table, axis, values[i]))
            return skf_fail(SKF_ERROR_INPUT, "its %s run from %.11g to %.11g, and do not cover %.11g in %s",
                            axis == SKF_BY_TIME ? "times, as MJD," : "frequencies, in MHz,",
                            table->nodes[axis]->value / unit,
                            table->nodes[axis][table->lengths[axis] - 1].value / unit, values[i] / unit,
                            path);
    return skf_ok();
}

static skf_status check_cover(const skf_gains *gains, const skf_gain_window *window, const char *path)
{
    const h5parm *self = (const h5parm *)gains;
    for (const factor *f = self->factors; f < self->factors + self->factor_count; f++) {
        SKF_TRY(about(self, f, check_axis(&f->table, SKF_BY_TIME, window->times, window->time_count, path)));
        SKF_TRY(about(
            self, f,
            check_axis(&f->table, SKF_BY_FREQUENCY, window->frequencies, window->frequency_count, path)));
    }
    return skf_ok();
}

static skf_status prepare_factor(factor *f, const skf_gain_window *window)
{
    const double *values[] = {window->times, window->frequencies};
    const int64_t counts[] = {window->time_count, window->frequency_count};
    int64_t first[2], end[2];
    for (skf_soltab_axis axis = SKF_BY_TIME; axis <= SKF_BY_FREQUENCY; axis++) {
        first[axis] = f->is_whole ? 0 : INT64_MAX;
        end[axis] = f->is_whole ? f->table.lengths[axis] : 0;
        for (int i = 0; i < counts[axis]; i++) {
            f->nodes[axis][i] = skf_soltab_nearest(&f->table, axis, values[axis][i]);
            first[axis] = skf_min(first[axis], f->nodes[axis][i]);
            end[axis] = skf_max(end[axis], f->nodes[axis][i] + 1);
        }
    }
    skf_status status;
    H5E_BEGIN_TRY
    {
        status = skf_soltab_hold(&f->table, first, end);
    }
    H5E_END_TRY
    return status;
}

/* Whether any table moves on to another node at this time or frequency of the window. */
static bool changes_at(const h5parm *self, skf_soltab_axis axis, int index)
{
    bool changes = index == 0;
    for (int i = 0; i < self->factor_count && !changes; i++)
        changes = self->factors[i].nodes[axis][index] != self->factors[i].nodes[axis][index - 1];
    return changes;
}

static skf_status prepare(skf_gains *gains, const skf_gain_window *window, uint8_t *epochs)
{
    h5parm *self = (h5parm *)gains;
    for (factor *f = self->factors; f < self->factors + self->factor_count; f++)
        SKF_TRY(about(self, f, prepare_factor(f, window)));
    self->frequency_count = (int)window->frequency_count;
    for (int time = 0, epoch = -1; time < window->time_count; time++) {
        epoch += changes_at(self, SKF_BY_TIME, time);
        epochs[time] = (uint8_t)epoch;
    }
    return skf_ok();
}

static void gain(const skf_gains *gains, int antenna, int direction, int time, int hand, double complex *out)
{
    const h5parm *self = (const h5parm *)gains;
    for (int channel = 0; channel < self->frequency_count; channel++) {
        if (!changes_at(self, SKF_BY_FREQUENCY, channel)) {
            out[channel] = out[channel - 1];
            continue;
        }
        double amplitude = 1, phase = 0;
        for (const factor *f = self->factors; f < self->factors + self->factor_count; f++) {
            const double value = skf_soltab_value(
                &f->table, (int64_t[]){f->nodes[SKF_BY_TIME][time], f->nodes[SKF_BY_FREQUENCY][channel],
                                       f->antennas[antenna], f->directions[direction], f->hands[hand]});
            if (f->is_phase)
                phase += value;
            else
                amplitude *= value;
        }
        out[channel] = isfinite(amplitude) ? amplitude * (cos(phase) + I * sin(phase)) : NAN;
    }
}

static void close_h5parm(skf_gains *gains)
{
    h5parm *self = (h5parm *)gains;
    for (int i = 0; i < self->factor_count; i++)
        skf_soltab_close(&self->factors[i].table);
    SKF_HDF_CLOSE(self->file);
    skf_arena_free(&self->arena);
    skf_free(self);
}

/* Opening it. */

static skf_label title_of(hid_t solset, const char *name)
{
    const hid_t group = H5Gopen2(solset, name, H5P_DEFAULT);
    const skf_label title = skf_hdf_attribute(group, "TITLE");
    SKF_HDF_CLOSE(group);
    return title;
}

static bool is_gain(skf_label title)
{
    return strcasecmp(title.text, "amplitude") == 0 || strcasestr(title.text, "phase");
}

/* The tables of a solution set, with commas between them. */
static const char *list_tables(hid_t solset, char list[256])
{
    skf_label name;
    list[0] = '\0';
    for (int i = 0; skf_hdf_member(solset, i, &name); i++)
        if (title_of(solset, name.text).text[0])
            snprintf(list + strlen(list), 256 - strlen(list), "%s%.60s", list[0] ? "," : "", name.text);
    return list;
}

static skf_status match_hands(h5parm *self, factor *f)
{
    const int64_t hands = f->table.lengths[SKF_BY_HAND];
    if (hands > 2)
        return skf_fail(SKF_ERROR_INPUT,
                        "it has full Jones matrices, but only scalar and diagonal gains can be applied");
    for (int i = 0; i < hands && hands == 2; i++)
        if (strcasestr("XY YX RL LR", f->table.labels[SKF_BY_HAND][i].text) &&
            f->table.labels[SKF_BY_HAND][i].text[1])
            return skf_fail(SKF_ERROR_INPUT, "it is of the cross hand %s",
                            f->table.labels[SKF_BY_HAND][i].text);
    if (hands == 2) {
        const bool is_reversed = strspn(f->table.labels[SKF_BY_HAND]->text, "YyLl") > 0;
        f->hands[!is_reversed] = 1;
        self->gains.hands = 2;
    }
    return skf_ok();
}

static double cosine_between(const double a[2], const double b[2])
{
    return sin(a[1]) * sin(b[1]) + cos(a[1]) * cos(b[1]) * cos(a[0] - b[0]);
}

static skf_status find_nearest(const factor *f, const double *places, const double direction[2], int *nearest)
{
    const skf_label *labels = f->table.labels[SKF_BY_DIRECTION];
    double most = -INFINITY;
    int twin = -1;
    for (int i = 0; i < f->table.lengths[SKF_BY_DIRECTION]; i++) {
        const double cosine = cosine_between(direction, places + 2 * i);
        if (cosine > most) {
            most = cosine;
            *nearest = i;
            twin = -1;
        } else if (places[2 * i] == places[2 * *nearest] && places[2 * i + 1] == places[2 * *nearest + 1]) {
            twin = i;
        }
    }
    if (twin >= 0)
        return skf_fail(SKF_ERROR_INPUT, "its directions %s and %s are at the same place",
                        labels[*nearest].text, labels[twin].text);
    if (most < cos(farthest_degrees * M_PI / 180))
        return skf_fail(SKF_ERROR_INPUT,
                        "its nearest direction, %s, is %.0f degrees from a facet; is it of another field?",
                        labels[*nearest].text, acos(fmax(most, -1)) * 180 / M_PI);
    return skf_ok();
}

static skf_status match_directions(h5parm *self, factor *f, hid_t solset, const double (*directions)[2],
                                   int count)
{
    const int64_t solved = f->table.lengths[SKF_BY_DIRECTION], sources = skf_hdf_count(solset, "source");
    const skf_label *labels = f->table.labels[SKF_BY_DIRECTION];
    f->directions = SKF_TAKE(&self->arena, count, int);
    double *own_places = SKF_TAKE(&self->arena, 2 * solved, double);
    SKF_TRY(skf_arena_status(&self->arena, "the solutions"));
    self->gains.direction_count = (int)skf_max(self->gains.direction_count, labels ? solved : 0);
    if (!labels || solved == 1)
        return skf_ok();
    const skf_label *names =
        sources <= 1 << 16 ? skf_hdf_labels(&self->arena, solset, "source", "name") : NULL;
    const double *places = names ? skf_hdf_numbers(&self->arena, solset, "source", "dir") : NULL;
    for (int own = 0; own < solved; own++) {
        const int source = places ? find_label(names, sources, labels[own].text) : -1;
        if (source < 0 || !(fabs(places[2 * source]) < 7 && fabs(places[2 * source + 1]) < 1.571))
            return skf_fail(SKF_ERROR_INPUT,
                            "the table 'source' has no RA and Dec, in radians, for its direction %s",
                            labels[own].text);
        memcpy(own_places + 2 * own, places + 2 * source, 2 * sizeof *places);
    }
    for (int i = 0; i < count; i++)
        SKF_TRY(find_nearest(f, own_places, directions[i], &f->directions[i]));
    return skf_ok();
}

static skf_status match_antennas(h5parm *self, factor *f)
{
    const skf_label *labels = f->table.labels[SKF_BY_ANTENNA];
    const int64_t count = f->table.lengths[SKF_BY_ANTENNA];
    f->antennas = SKF_TAKE(&self->arena, self->antenna_count, int);
    SKF_TRY(skf_arena_status(&self->arena, "the solutions"));
    for (int i = 0; labels && i < self->antenna_count; i++) {
        const int found = find_label(labels, count, self->antennas[i].text);
        const bool is_twice = find_label(labels + found + 1, count - found - 1, self->antennas[i].text) >= 0;
        f->antennas[i] = is_twice ? -1 : found;
    }
    return skf_ok();
}

static skf_status open_factor(h5parm *self, factor *f, hid_t solset, const char *name)
{
    char list[256];
    const skf_label title = title_of(solset, name);
    if (!title.text[0])
        return skf_fail(SKF_ERROR_INPUT, "there is no such table; there is %s",
                        list_tables(solset, list)[0] ? list : "none, so this is no H5parm");
    if (!is_gain(title))
        return skf_fail(SKF_ERROR_INPUT, "it holds %s, but only amplitudes and phases can be applied",
                        title.text);
    f->is_phase = strcasecmp(title.text, "amplitude") != 0;
    const hid_t group = H5Gopen2(solset, name, H5P_DEFAULT);
    const skf_status status = skf_soltab_open(&f->table, &self->arena, group);
    SKF_HDF_CLOSE(group);
    SKF_TRY(status);
    if (!self->antennas) {
        self->antennas = f->table.labels[SKF_BY_ANTENNA];
        self->antenna_count = (int)f->table.lengths[SKF_BY_ANTENNA];
    }
    return match_hands(self, f);
}

/* A name without a solution set means sol000, or else the first. */
static hid_t open_solset(const h5parm *self, const char *table)
{
    skf_label name = {"sol000"};
    if (strchr(table, '/'))
        snprintf(name.text, sizeof name.text, "%.*s/", (int)(strrchr(table, '/') - table), table);
    else if (H5Lexists(self->file, name.text, H5P_DEFAULT) <= 0)
        skf_hdf_member(self->file, 0, &name);
    return H5Gopen2(self->file, name.text, H5P_DEFAULT);
}

static skf_status add_factor(h5parm *self, const char *name, const double (*directions)[2], int count)
{
    if (self->factor_count == MOST_FACTORS)
        return skf_fail(SKF_ERROR_ARGUMENT, "at most %d tables of solutions can be applied", MOST_FACTORS);
    factor *f = &self->factors[self->factor_count++];
    snprintf(f->table.name.text, sizeof f->table.name.text, "%s", name);
    const hid_t solset = open_solset(self, name);
    skf_status status = open_factor(self, f, solset, strchr(name, '/') ? strrchr(name, '/') + 1 : name);
    if (status.code == SKF_OK)
        status = match_directions(self, f, solset, directions, count);
    SKF_HDF_CLOSE(solset);
    return about(self, f, status);
}

static skf_status open_tables(h5parm *self, const char *tables, const double (*directions)[2], int count)
{
    const char *path = self->gains.path;
    if (access(path, R_OK) != 0)
        return skf_fail(SKF_ERROR_INPUT, "cannot open the solutions %s: %s", path, strerror(errno));
    if ((self->file = H5Fopen(path, H5F_ACC_RDONLY, H5P_DEFAULT)) < 0)
        return skf_fail(SKF_ERROR_INPUT, "%s is not a whole HDF5 file, or another program is writing it",
                        path);
    char all[256], list[1024];
    const hid_t solset = open_solset(self, "");
    snprintf(list, sizeof list, "%s", tables ? tables : list_tables(solset, all));
    SKF_HDF_CLOSE(solset);
    for (char *rest = list, *name; (name = strtok_r(NULL, ", ", &rest));)
        SKF_TRY(add_factor(self, name, directions, count));
    const factor *f = self->factors;
    if (self->factor_count == 0)
        return skf_fail(SKF_ERROR_INPUT, "no table of solutions is named, or found in %s", path);
    if (!tables && (self->factor_count > 2 || (self->factor_count == 2 && f[0].is_phase == f[1].is_phase)))
        return skf_fail(SKF_ERROR_INPUT, "%s has the tables %s; name those to apply, as in %s:%s", path, all,
                        path, f->table.name.text);
    return skf_ok();
}

skf_status skf_h5parm_open(const char *path, const char *tables, const double (*directions)[2], int count,
                           int64_t room, skf_gains **gains)
{
    static const skf_gains_table table = {find_antenna, check_cover, prepare, gain, close_h5parm};
    h5parm *self = skf_alloc(1, sizeof *self);
    *gains = (skf_gains *)self;
    if (!self)
        return skf_no_memory("the solutions");
    self->gains = (skf_gains){&table, path, .hands = 1};
    skf_status status;
    H5E_BEGIN_TRY
    {
        status = open_tables(self, tables, directions, count);
    }
    H5E_END_TRY
    SKF_TRY(status);
    for (factor *f = self->factors; f < self->factors + self->factor_count; f++) {
        SKF_TRY(match_antennas(self, f));
        const int64_t whole = skf_soltab_bytes(&f->table, INT64_MAX, INT64_MAX);
        f->is_whole = whole <= room / self->factor_count;
        self->gains.bytes +=
            f->is_whole ? whole : skf_soltab_bytes(&f->table, SKF_GAIN_WINDOW, SKF_GAIN_WINDOW);
    }
    return skf_ok();
}
