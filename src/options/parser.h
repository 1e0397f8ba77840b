/* Options as tables, from which come the parser, --help, the man page and shell completion. The command
 * and the Python package share this folder, which is no part of the library. */
#ifndef SKF_OPTIONS_PARSER_H
#define SKF_OPTIONS_PARSER_H

#include <limits.h>
#include <stddef.h>
#include <stdint.h>

#include <skyfold/status.h>

#define UNUSED __attribute__((unused))

typedef struct option option;

/* Stores the option's values in `field`. A failure's message is shown after the option's name. */
typedef skf_status value_parser(const option *self, char *const *values, void *field);

/* A table ends with an entry that has no name. */
struct option {
    const char *name; /* without the dashes */
    const char
        *value; /* as help shows it: NULL for a switch, "N" for one value, "RA DEC" for two, "[NAME]" for
                   one that may be left out, and then never names a file, and
                   "FILE..." for all up to the next option. Completion offers files for "FILE". */
    const char *help;
    value_parser *parse;
    size_t offset;              /* of the field in the command's settings */
    const char *const *choices; /* NULL-terminated; for parse_choice, and for completion */
};

/* Part of argv. */
typedef struct word_list {
    char *const *words; /* NULL-terminated */
    int count;
} word_list;

/* Each names the type of its field. */
value_parser parse_switch;    /* bool */
value_parser parse_text;      /* const char *, not empty */
value_parser parse_words;     /* word_list, for a value that ends in "..." */
value_parser parse_choice;    /* int or an enum: the index in `choices` */
value_parser parse_index;     /* int, 0 or more */
value_parser parse_count;     /* int, 1 or more */
value_parser parse_threads;   /* int, 1 to SKF_MAX_THREADS */
value_parser parse_count64;   /* int64_t, 1 or more */
value_parser parse_real;      /* double, finite */
value_parser parse_positive;  /* double, above 0 */
value_parser parse_angle;     /* double, radians, above 0 */
value_parser parse_length;    /* double, metres, above 0 */
value_parser parse_frequency; /* double, Hz, above 0 */
value_parser parse_flux;      /* double, Jy, 0 or more; a bare number is Jy */
value_parser parse_bytes;     /* int64_t, 1 or more */
value_parser parse_size;      /* int64_t[2]: width and height */

/* For other parsers: all of `text` as a whole number from `least` to `most`. */
skf_status read_integer(const char *text, int64_t least, int64_t most, int64_t *number);
skf_status read_int(const char *text, int least, int most, int *field);

/* Copies the next word of a list with commas, and returns the rest, or NULL after the last. */
const char *take_word(const char *list, char *word, size_t size);

/* `path` with `ending` in place of its extension: dir/obs.ms/ may give dir/obs-truth.json. */
void name_beside(const char *path, const char *ending, char name[PATH_MAX]);

/* A table, and the struct that its offsets refer to. */
typedef struct option_group {
    const option *options;
    void *settings;
} option_group;

/* Parses `--name value` and `--name=value`, and gathers the operands, which are all other words and all
 * after `--`. `words` must have room for 3 * count + 1 pointers; results point into it. */
skf_status parse_options(word_list arguments, const option_group *groups, int group_count, char **words,
                         word_list *operands);

/* How many values an option takes; -1 for one or more. */
int option_arity(const option *self);

#endif
