#include "options/parser.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include <skyfold/context.h>
#include <skyfold/units.h>

skf_status read_integer(const char *text, int64_t least, int64_t most, int64_t *number)
{
    if (skf_parse_integer(text, number).code != SKF_OK || *number < least || *number > most)
        return skf_fail(SKF_ERROR_ARGUMENT, "'%s' is not a whole number from %" PRId64 " to %" PRId64, text,
                        least, most);
    return skf_ok();
}

const char *take_word(const char *list, char *word, size_t size)
{
    const size_t length = strcspn(list, ",");
    snprintf(word, size, "%.*s", (int)length, list);
    return list[length] ? list + length + 1 : NULL;
}

skf_status read_int(const char *text, int least, int most, int *field)
{
    int64_t number;
    SKF_TRY(read_integer(text, least, most, &number));
    *field = (int)number;
    return skf_ok();
}

skf_status parse_switch(const option *self UNUSED, char *const *values UNUSED, void *field)
{
    *(bool *)field = true;
    return skf_ok();
}

skf_status parse_text(const option *self UNUSED, char *const *values, void *field)
{
    if (!values[0][0])
        return skf_fail(SKF_ERROR_ARGUMENT, "the value is empty");
    *(const char **)field = values[0];
    return skf_ok();
}

skf_status parse_words(const option *self UNUSED, char *const *values, void *field)
{
    word_list list = {.words = values};
    while (values[list.count])
        list.count++;
    *(word_list *)field = list;
    return skf_ok();
}

skf_status parse_choice(const option *self, char *const *values, void *field)
{
    char known[256] = "";
    for (int i = 0; self->choices[i]; i++) {
        if (strcasecmp(values[0], self->choices[i]) == 0) {
            *(int *)field = i;
            return skf_ok();
        }
        const size_t used = strlen(known);
        snprintf(known + used, sizeof known - used, "%s%s", i ? ", " : "", self->choices[i]);
    }
    return skf_fail(SKF_ERROR_ARGUMENT, "'%s' is not one of %s", values[0], known);
}

skf_status parse_index(const option *self UNUSED, char *const *values, void *field)
{
    return read_int(values[0], 0, INT_MAX, field);
}

skf_status parse_count(const option *self UNUSED, char *const *values, void *field)
{
    return read_int(values[0], 1, INT_MAX, field);
}

skf_status parse_threads(const option *self UNUSED, char *const *values, void *field)
{
    return read_int(values[0], 1, SKF_MAX_THREADS, field);
}

skf_status parse_count64(const option *self UNUSED, char *const *values, void *field)
{
    return read_integer(values[0], 1, INT64_MAX, field);
}

skf_status parse_real(const option *self UNUSED, char *const *values, void *field)
{
    return skf_parse_number(values[0], field);
}

static skf_status read_positive(skf_status (*read)(const char *, double *), const char *text, double *number)
{
    SKF_TRY(read(text, number));
    return *number > 0 ? skf_ok() : skf_fail(SKF_ERROR_ARGUMENT, "'%s' is not above 0", text);
}

skf_status parse_positive(const option *self UNUSED, char *const *values, void *field)
{
    return read_positive(skf_parse_number, values[0], field);
}

skf_status parse_angle(const option *self UNUSED, char *const *values, void *field)
{
    return read_positive(skf_parse_angle, values[0], field);
}

skf_status parse_length(const option *self UNUSED, char *const *values, void *field)
{
    return read_positive(skf_parse_length, values[0], field);
}

skf_status parse_frequency(const option *self UNUSED, char *const *values, void *field)
{
    return read_positive(skf_parse_frequency, values[0], field);
}

skf_status parse_flux(const option *self UNUSED, char *const *values, void *field)
{
    static const struct {
        const char *name;
        double jansky;
    } units[] = {{"", 1},       {"Jy", 1},     {"kJy", 1e3},  {"mJy", 1e-3},
                 {"uJy", 1e-6}, {"µJy", 1e-6}, {"μJy", 1e-6}, {"nJy", 1e-9}};
    const size_t digits = strspn(values[0], "0123456789+-.eE ");
    const char *unit = values[0] + digits;
    char number[64];
    double *flux = field;
    snprintf(number, sizeof number, "%.*s", (int)digits, values[0]);
    const bool is_number = digits < sizeof number && skf_parse_number(number, flux).code == SKF_OK;
    /* A capital M would be mega. */
    for (size_t i = 0; is_number && *flux >= 0 && *unit != 'M' && i < sizeof units / sizeof *units; i++)
        if (strcasecmp(unit, units[i].name) == 0) {
            *flux *= units[i].jansky;
            return skf_ok();
        }
    return skf_fail(SKF_ERROR_ARGUMENT, "'%.80s' is not a flux of 0 or more, such as 0.5, 2mJy or 30uJy",
                    values[0]);
}

skf_status parse_bytes(const option *self UNUSED, char *const *values, void *field)
{
    SKF_TRY(skf_parse_bytes(values[0], field));
    return *(int64_t *)field > 0 ? skf_ok() : skf_fail(SKF_ERROR_ARGUMENT, "'%s' is not above 0", values[0]);
}

skf_status parse_size(const option *self UNUSED, char *const *values, void *field)
{
    int64_t *sides = field;
    return skf_parse_size(values[0], &sides[0], &sides[1]);
}

int option_arity(const option *self)
{
    if (!self->value)
        return 0;
    if (strstr(self->value, "..."))
        return -1;
    return strchr(self->value, ' ') ? 2 : 1;
}

static bool is_long_option(const char *word)
{
    return strncmp(word, "--", 2) == 0;
}

static bool names_a_file(const char *word)
{
    return strpbrk(word, "./") || access(word, F_OK) == 0;
}

/* Finds the option that `word` names, and its field. The failure suggests one that starts alike. */
static skf_status find_option(const char *word, const option_group *groups, int group_count,
                              const option **found, void **field)
{
    const char *name = word + (is_long_option(word) ? 2 : 1), *similar = NULL;
    const size_t length = strcspn(name, "=");
    size_t longest = 2;
    for (const option_group *group = groups; group < groups + group_count; group++)
        for (const option *entry = group->options; entry && entry->name; entry++) {
            size_t common = 0;
            while (common < length && name[common] == entry->name[common])
                common++;
            const size_t score = common + (common == length && !entry->name[common]);
            if (score > length && is_long_option(word)) {
                *found = entry;
                *field = (char *)group->settings + entry->offset;
                return skf_ok();
            }
            if (score > longest) {
                longest = score;
                similar = entry->name;
            }
        }
    if (similar)
        return skf_fail(SKF_ERROR_ARGUMENT, "unknown option %s; did you mean --%s?", word, similar);
    return skf_fail(SKF_ERROR_ARGUMENT, "unknown option %s; --help lists them", word);
}

/* Parses the option at *next, and moves *next past it and *spare past the list of its values. */
static skf_status take_option(char *const **next, const option_group *groups, int group_count, char ***spare)
{
    char *word = *(*next)++, *equals = strchr(word, '='), **values = *spare;
    const option *entry;
    void *field;
    SKF_TRY(find_option(word, groups, group_count, &entry, &field));

    const int arity = option_arity(entry);
    int count = 0;
    if (equals && arity == 0)
        return skf_fail(SKF_ERROR_ARGUMENT, "--%s takes no value", entry->name);
    if (equals)
        values[count++] = equals + 1;
    const bool is_optional = arity == 1 && entry->value[0] == '[';
    while (count != arity && **next && !is_long_option(**next) && !(is_optional && names_a_file(**next)))
        values[count++] = *(*next)++;
    if (count < abs(arity) && !is_optional)
        return skf_fail(SKF_ERROR_ARGUMENT, "--%s needs a value: --%s %s", entry->name, entry->name,
                        entry->value);
    values[count] = NULL;
    *spare += count + 1;

    const skf_status status = entry->parse(entry, values, field);
    return status.code ? skf_fail(status.code, "--%s: %s", entry->name, status.message) : status;
}

skf_status parse_options(word_list arguments, const option_group *groups, int group_count, char **words,
                         word_list *operands)
{
    char **spare = words + arguments.count + 1;
    int count = 0;
    bool only_operands = false;
    for (char *const *next = arguments.words; *next;) {
        if (only_operands || (*next)[0] != '-' || !(*next)[1])
            words[count++] = *next++;
        else if (strcmp(*next, "--") == 0) {
            only_operands = true;
            next++;
        } else
            SKF_TRY(take_option(&next, groups, group_count, &spare));
    }
    words[count] = NULL;
    *operands = (word_list){words, count};
    return skf_ok();
}

void name_beside(const char *path, const char *ending, char name[PATH_MAX])
{
    size_t length = strlen(path);
    while (length > 1 && path[length - 1] == '/')
        length--;
    const char *dot = memrchr(path, '.', length), *slash = memrchr(path, '/', length);
    if (dot && dot > (slash ? slash + 1 : path))
        length = (size_t)(dot - path);
    snprintf(name, PATH_MAX, "%.*s%s", (int)length, path, ending);
}
