#include "io/sky/regions.h"

#include <ctype.h>
#include <math.h>
#include <string.h>
#include <strings.h>

#include <skyfold/units.h>

#include "io/sky/lines.h"

#define SEPARATORS " \t,()"

typedef struct reading {
    skf_lines lines;
    skf_arena *arena;
    skf_ds9_region **end, *latest; /* of the list, and on this line */
    int count;
    char frame[24];
} reading;

/* `list` has a space on either side of each word. */
static bool is_among(const char *word, const char *list)
{
    char spaced[32];
    snprintf(spaced, sizeof spaced, " %.28s ", word);
    return strcasestr(list, spaced);
}

/* A number is in degrees, unless an r follows it. */
static skf_status read_coordinate(char *word, int axis, double *radians)
{
    char *last = word + strlen(word) - 1;
    const bool is_in_radians = tolower(*last) == 'r';
    if (is_in_radians || tolower(*last) == 'd')
        *last = '\0';
    if (skf_parse_number(word, radians).code != SKF_OK)
        return axis == 0 ? skf_parse_right_ascension(word, radians) : skf_parse_declination(word, radians);
    *radians *= is_in_radians ? 1 : M_PI / 180;
    if (axis == 1 && fabs(*radians) > M_PI / 2 + 1e-12)
        return skf_fail(SKF_ERROR_INPUT, "a declination of %s is beyond the pole", word);
    return skf_ok();
}

static int count_words(const char *text)
{
    int count = 0;
    for (; *(text += strspn(text, SEPARATORS)); count++)
        text += strcspn(text, SEPARATORS);
    return count;
}

static skf_status read_shape(reading *self, bool is_point, char *rest)
{
    const int numbers = count_words(rest);
    if (!is_among(self->frame, " fk5 j2000 icrs "))
        return skf_fail(SKF_ERROR_INPUT, "the frame is %s, but must be fk5 or icrs",
                        self->frame[0] ? self->frame : "not given, which means pixels");
    if (is_point ? numbers != 2 : numbers < 6 || numbers % 2)
        return skf_fail(SKF_ERROR_INPUT, "%s, but this has %d numbers",
                        is_point ? "a point needs an RA and a Dec"
                                 : "a polygon needs 3 or more pairs of RA and Dec",
                        numbers);
    if (++self->count > SKF_MOST_REGIONS)
        return skf_fail(SKF_ERROR_INPUT, "there can be at most %d polygons and points", SKF_MOST_REGIONS);
    skf_ds9_region *region =
        skf_arena_take(self->arena, 1, (int64_t)(sizeof *region + numbers * sizeof(double)), NULL);
    SKF_TRY(skf_arena_status(self->arena, "the regions"));
    region->line = self->lines.number;
    region->corner_count = numbers / 2;
    for (int i = 0; i < numbers; i++)
        SKF_TRY(read_coordinate(strtok_r(NULL, SEPARATORS, &rest), i % 2, &region->corners[i / 2][i % 2]));
    *self->end = self->latest = region;
    self->end = &region->next;
    return skf_ok();
}

static skf_status read_statement(reading *self, char *rest)
{
    const char *word = strtok_r(rest, SEPARATORS, &rest);
    if (!word || is_among(word, " global text "))
        return skf_ok();
    word += word[0] == '+';
    if (is_among(word, " polygon point "))
        return read_shape(self, strcasecmp(word, "point") == 0, rest);
    if (count_words(rest) > 0)
        return skf_fail(SKF_ERROR_INPUT, "'%.24s' is not a polygon or a point", word);
    snprintf(self->frame, sizeof self->frame, "%s", word);
    return skf_ok();
}

/* Takes the text from a shape's properties, and gives what follows those, or NULL. */
static char *read_properties(skf_ds9_region *region, char *at)
{
    for (const char *key = at; *at && *at != ';'; at++) {
        if (isalpha((unsigned char)*at) && strchr(" \t#", at[-1]))
            key = at;
        if (*at != '=')
            continue;
        const char *value = at + 1 + strspn(at + 1, " ");
        const bool is_enclosed = *value && strchr("{\"'", *value);
        const char closer[] = {*value == '{' ? '}' : *value, '\0'};
        value += is_enclosed;
        const int length = (int)strcspn(value, is_enclosed ? closer : " \t;");
        if (strncasecmp(key, "text", 4) == 0 && strchr(" =", key[4]))
            snprintf(region->name, sizeof region->name, "%.*s", length, value);
        at += value + length - 1 - at;
    }
    return *at ? at + 1 : NULL;
}

/* Semicolons part statements. A # starts a shape's properties, or else a comment. */
static skf_status read_line(reading *self, char *line)
{
    while (line) {
        char *end = line + strcspn(line, ";#");
        const char mark = *end;
        *end = '\0';
        self->latest = NULL;
        SKF_TRY(read_statement(self, line));
        *end = mark;
        if (mark == '#')
            line = self->latest ? read_properties(self->latest, end) : NULL;
        else
            line = mark ? end + 1 : NULL;
    }
    return skf_ok();
}

static skf_status read_lines(reading *self)
{
    for (char *line;;) {
        SKF_TRY(skf_lines_next(&self->lines, &line));
        if (!line)
            return skf_ok();
        const skf_status status = read_line(self, line);
        if (status.code != SKF_OK)
            return skf_fail(status.code == SKF_ERROR_ARGUMENT ? SKF_ERROR_INPUT : status.code,
                            "line %lld of the region file %s: %s", self->lines.number, self->lines.path,
                            status.message);
    }
}

skf_status skf_regions_read(const char *path, skf_arena *arena, skf_ds9_region **first)
{
    *first = NULL;
    reading self = {.arena = arena, .end = first};
    SKF_TRY(skf_lines_open(path, "region file", &self.lines));
    const skf_status status = read_lines(&self);
    fclose(self.lines.file);
    return status;
}
