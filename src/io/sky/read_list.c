#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

#include <skyfold/units.h>

#include "io/sky/lines.h"
#include "io/sky/source_list.h"
#include "runtime/memory.h"

typedef enum column {
    NAME,
    TYPE,
    PATCH,
    RA,
    DEC,
    FLUX_I,
    FLUX_Q,
    FLUX_U,
    FLUX_V,
    TERMS,
    IS_LOGARITHMIC,
    FREQUENCY,
    MAJOR,
    MINOR,
    ORIENTATION,
    IS_ABSOLUTE,
    ROTATION_MEASURE,
    POLARISED_FRACTION,
    POLARISATION_ANGLE,
    CATEGORY, /* this and the next say nothing of the sky */
    DUMMY,
    COLUMNS
} column;

static const char *const column_names[COLUMNS] = {
    "Name",
    "Type",
    "Patch",
    "Ra",
    "Dec",
    "I",
    "Q",
    "U",
    "V",
    "SpectralIndex",
    "LogarithmicSI",
    "ReferenceFrequency",
    "MajorAxis",
    "MinorAxis",
    "Orientation",
    "OrientationIsAbsolute",
    "RotationMeasure",
    "PolarizedFraction",
    "PolarizationAngle",
    "Category",
    "Dummy",
};

enum {
    MOST_FIELDS = 64,
    MOST_LINES_ABOVE = 10000 /* the format line, in a file that is only being identified */
};

static const double degree = M_PI / 180;

typedef struct list_format {
    int count; /* 0 until there is a format line */
    column order[MOST_FIELDS];
    char separator;
    const char *defaults[COLUMNS]; /* in `text`; NULL for a column that the list lacks */
    char text[sizeof((skf_lines *)0)->text];
} list_format;

/* The fields of one line by column, empty where it has none, and the first fault that was found in them. */
typedef struct list_row {
    const char *fields[COLUMNS];
    skf_status status;
} list_row;

/* The columns of "format = A, B" or "# (A, B) = format", cut out in place; NULL for any other line. */
static char *find_columns(char *line)
{
    const bool is_comment = *line == '#';
    char *at = line + strspn(line, "#\" \t"), *close = strrchr(at, ')');
    if (strncasecmp(at, "format", 6) == 0 && at[6 + strspn(at + 6, " \t")] == '=') {
        char *columns = strchr(at, '=') + 1, *quote = strchr(columns, '"');
        if (*line == '"' && quote) /* a spreadsheet's, around its first cell */
            *quote = ' ';
        return is_comment && !strcasestr(columns, "dec") ? NULL : columns;
    }
    if (*at != '(' || !close || !strchr(close, '=') || !strcasestr(close, "format"))
        return NULL;
    *close = '\0';
    return at + 1;
}

static char find_separator(const char *columns)
{
    const char *first = strpbrk(columns, ",;['\"");
    if (first && (*first == ',' || *first == ';'))
        return *first;
    if (strchr(columns + strspn(columns, " \t"), '\t'))
        return '\t';
    return first && *first == '"' && strchr(first, ',') ? ',' : ' ';
}

static skf_status read_format(const char *columns, list_format *format)
{
    *format = (list_format){.separator = find_separator(columns)};
    snprintf(format->text, sizeof format->text, "%s", columns + strspn(columns, " \t"));
    for (char *rest = format->text; rest;) {
        char *value = skf_take_field(&rest, format->separator);
        const char *name = skf_unquote(strsep(&value, "="));
        column found = *name ? NAME : DUMMY;
        while (*name && found < COLUMNS && strcasecmp(name, column_names[found]) != 0)
            found++;
        if (found == COLUMNS)
            return skf_fail(
                SKF_ERROR_INPUT,
                "the column '%.40s' is not one of Name, Type, Patch, Ra, Dec, I, Q, U, V, "
                "SpectralIndex, LogarithmicSI, ReferenceFrequency, MajorAxis, MinorAxis, Orientation, "
                "OrientationIsAbsolute, RotationMeasure, PolarizedFraction, PolarizationAngle and "
                "Category; call it Dummy to have it skipped",
                name);
        if (format->defaults[found] && found != DUMMY)
            return skf_fail(SKF_ERROR_INPUT, "the column %s comes twice", column_names[found]);
        if (format->count == MOST_FIELDS)
            return skf_fail(SKF_ERROR_INPUT, "there are more than %d columns", MOST_FIELDS);
        format->order[format->count++] = found;
        format->defaults[found] = value ? skf_unquote(value) : "";
    }
    for (column needed = RA; needed <= FLUX_I; needed++)
        if (!format->defaults[needed])
            return skf_fail(SKF_ERROR_INPUT, "the format has no column %s", column_names[needed]);
    return skf_ok();
}

static void note(list_row *row, column where, skf_status status)
{
    if (row->status.code == SKF_OK && status.code != SKF_OK)
        row->status = skf_fail(SKF_ERROR_INPUT, "%s %s", column_names[where],
                               *row->fields[where] ? status.message : "is empty");
}

/* A bare number is in `unit`. `parse`, which may be NULL, reads one that brings its own. */
static double read_number(list_row *row, column where, double unit,
                          skf_status (*parse)(const char *, double *))
{
    const char *text = row->fields[where];
    double number = 0;
    if (!*text || (parse && parse(text, &number).code == SKF_OK))
        return number;
    note(row, where, skf_parse_number(text, &number));
    return number * unit;
}

static bool read_truth(list_row *row, column where, bool otherwise)
{
    static const char *const words[] = {"false", "true", "f", "t", "no", "yes", "0", "1", NULL};
    for (int i = 0; words[i]; i++)
        if (strcasecmp(row->fields[where], words[i]) == 0)
            return i % 2;
    if (*row->fields[where])
        note(row, where, skf_fail(SKF_ERROR_INPUT, "'%.40s' is neither true nor false", row->fields[where]));
    return otherwise;
}

static void read_spectrum(list_row *row, skf_sky_source *source)
{
    char text[1024], *rest = text;
    const size_t length = (size_t)snprintf(text, sizeof text, "%s", row->fields[TERMS]);
    if (length < sizeof text && text[0] == '[' && text[length - 1] == ']') {
        text[length - 1] = '\0';
        rest = skf_unquote(text + 1);
    }
    note(row, FLUX_I, skf_parse_number(row->fields[FLUX_I], &source->terms[0]));
    const char separator = strchr(rest, ',') ? ',' : ' ';
    source->term_count = 1;
    while (rest && *rest && source->term_count < SKF_MAX_TERMS)
        note(row, TERMS,
             skf_parse_number(skf_take_field(&rest, separator), &source->terms[source->term_count++]));
    if (rest && *rest)
        note(row, TERMS, skf_fail(SKF_ERROR_INPUT, "has more than %d terms", SKF_MAX_TERMS - 1));
    while (source->term_count > 1 && source->terms[source->term_count - 1] == 0)
        source->term_count--;

    source->is_logarithmic = read_truth(row, IS_LOGARITHMIC, true);
    source->reference_frequency = read_number(row, FREQUENCY, 1, skf_parse_frequency);
    /* No telescope works below 1 MHz, so a lesser number was meant in another unit. */
    if (source->term_count > 1 && source->reference_frequency < 1e6)
        note(row, FREQUENCY,
             skf_fail(SKF_ERROR_INPUT, "'%.40s' is less than 1 MHz; give it in Hz", row->fields[FREQUENCY]));
}

static void read_shape(list_row *row, skf_sky_source *source)
{
    const char *type = row->fields[TYPE];
    if (strcasecmp(type, "POINT") == 0 || (!*type && !*row->fields[MAJOR]))
        return;
    if (*type && strcasecmp(type, "GAUSSIAN") != 0)
        note(row, TYPE, skf_fail(SKF_ERROR_INPUT, "'%.40s' is neither POINT nor GAUSSIAN", type));
    double widths[2];
    for (column axis = MAJOR; axis <= MINOR; axis++) {
        const double width = widths[axis - MAJOR] = read_number(row, axis, degree / 3600, skf_parse_angle);
        if (!*row->fields[axis] || width < 0 || width > M_PI)
            note(
                row, axis,
                skf_fail(SKF_ERROR_INPUT, "'%.40s' is not a width from 0 to 180 degrees", row->fields[axis]));
    }
    source->major = fmax(widths[0], widths[1]);
    source->minor = fmin(widths[0], widths[1]);
    source->angle =
        read_number(row, ORIENTATION, degree, skf_parse_angle) + (widths[1] > widths[0]) * M_PI / 2;
    source->is_shape_on_sky = read_truth(row, IS_ABSOLUTE, false);
}

static skf_status read_source(list_row *row, skf_sky_source *source)
{
    *source = (skf_sky_source){0};
    snprintf(source->name, sizeof source->name, "%s", row->fields[NAME]);
    note(row, RA, skf_parse_right_ascension(row->fields[RA], &source->ra));
    note(row, DEC, skf_parse_declination(row->fields[DEC], &source->dec));
    read_spectrum(row, source);
    read_shape(row, source);
    source->q = read_number(row, FLUX_Q, 1, NULL);
    source->u = read_number(row, FLUX_U, 1, NULL);
    source->v = read_number(row, FLUX_V, 1, NULL);
    source->polarised_fraction = read_number(row, POLARISED_FRACTION, 1, NULL);
    source->polarisation_angle = read_number(row, POLARISATION_ANGLE, 1, skf_parse_angle);
    source->rotation_measure = read_number(row, ROTATION_MEASURE, 1, NULL);
    if (source->rotation_measure != 0 && !*row->fields[POLARISED_FRACTION] &&
        (source->q != 0 || source->u != 0))
        note(row, ROTATION_MEASURE,
             skf_fail(SKF_ERROR_INPUT, "needs PolarizedFraction and PolarizationAngle in place of Q and U"));
    return row->status;
}

static skf_status add_line(char *line, const list_format *format, skf_source_list *list)
{
    list_row row = {.status = skf_ok()};
    bool is_empty = true;
    for (column each = 0; each < COLUMNS; each++)
        row.fields[each] = "";
    for (int i = 0; line; i++) {
        const char *field = skf_take_field(&line, format->separator);
        if (*field && i >= format->count)
            return skf_fail(SKF_ERROR_INPUT, "'%.40s' is field %d, but the format has %d columns", field,
                            i + 1, format->count);
        if (*field)
            row.fields[format->order[i]] = field;
        is_empty &= !*field;
    }
    /* A patch's own line has neither a name nor a type. */
    const bool is_patch = *row.fields[PATCH] && !*row.fields[NAME] && !*row.fields[TYPE] &&
                          (format->defaults[NAME] || !*row.fields[FLUX_I]);
    if (is_empty || is_patch)
        return skf_ok();
    for (column each = 0; each < COLUMNS; each++)
        if (!*row.fields[each] && format->defaults[each])
            row.fields[each] = format->defaults[each];

    if ((list->count & (list->count - 1)) == 0) { /* the room doubles at each power of 2 */
        skf_sky_source *larger = reallocarray(list->sources, (size_t)(2 * list->count + 1), sizeof *larger);
        if (!larger)
            return skf_no_memory("the sources");
        list->sources = larger;
    }
    return read_source(&row, &list->sources[list->count++]);
}

/* Above the format line anything else may stand, such as a title. */
static bool is_like_a_source(char *line)
{
    for (int i = 0; line && i < 3; i++) {
        const char *field = skf_take_field(&line, ',');
        if (i > 0 && line && (strcasecmp(field, "POINT") == 0 || strcasecmp(field, "GAUSSIAN") == 0))
            return true;
    }
    return false;
}

static skf_status read_lines(skf_lines *lines, skf_source_list *list)
{
    static const char example[] = "such as 'Format = Name, Type, Ra, Dec, I'";
    list_format format = {0};
    for (;;) {
        char *line;
        SKF_TRY(skf_lines_next(lines, &line));
        if (!line)
            break;
        const char *columns = find_columns(line);
        skf_status status = skf_ok();
        if (columns)
            status = read_format(columns, &format);
        else if (format.count > 0)
            status = add_line(line, &format, list);
        else if (is_like_a_source(line))
            status = skf_fail(SKF_ERROR_INPUT, "a source comes before any format line, %s", example);
        if (status.code != SKF_OK)
            return skf_fail(status.code, "line %lld of %s: %s", lines->number, lines->path, status.message);
    }
    if (format.count == 0)
        return skf_fail(SKF_ERROR_INPUT, "%s is not a source list: it has no format line, %s", lines->path,
                        example);
    return skf_ok();
}

skf_status skf_source_list_read(const char *path, skf_source_list *list)
{
    *list = (skf_source_list){0};
    skf_lines lines;
    SKF_TRY(skf_lines_open(path, "source list", &lines));
    const skf_status status = read_lines(&lines, list);
    fclose(lines.file);
    return status;
}

bool skf_is_source_list(const char *path)
{
    struct stat about;
    skf_lines lines;
    if (stat(path, &about) != 0 || !S_ISREG(about.st_mode) ||
        skf_lines_open(path, "source list", &lines).code != SKF_OK)
        return false;
    bool is_list = false;
    char *line;
    while (!is_list && lines.number < MOST_LINES_ABOVE && skf_lines_next(&lines, &line).code == SKF_OK &&
           line)
        is_list = find_columns(line) || is_like_a_source(line);
    fclose(lines.file);
    return is_list;
}
