/* A text table of any length, a line at a time, and the fields of a line. */
#ifndef SKF_IO_SKY_LINES_H
#define SKF_IO_SKY_LINES_H

#include <skyfold/status.h>

typedef struct skf_lines {
    FILE *file;
    const char *path, *kind;
    long long number; /* of the line last read */
    bool is_wide;     /* UTF-16 */
    char text[8192];
} skf_lines;

/* Messages call it a `kind`, such as "source list". Neither text is copied. On success the caller closes
 * `file`. */
skf_status skf_lines_open(const char *path, const char *kind, skf_lines *lines);

/* Points `line` at the next one, without the spaces before it, or sets it to NULL at the end. Lines end with
 * LF, CRLF or CR. */
skf_status skf_lines_next(skf_lines *lines, char **line);

/* Cuts the blanks off both ends, and then one pair of quotes. */
char *skf_unquote(char *text);

/* Ends the field that starts at `*rest`, and returns it unquoted. `*rest` becomes NULL after the last. A
 * separator of ' ' is any run of blanks. Brackets and quotes hold a field together, and a # that starts a
 * word ends the line. */
char *skf_take_field(char **rest, char separator);

#endif
