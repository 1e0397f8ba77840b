#include "io/sky/lines.h"

#include <errno.h>
#include <string.h>

#define BLANKS " \t\f\x1A"

skf_status skf_lines_open(const char *path, const char *kind, skf_lines *lines)
{
    *lines = (skf_lines){.file = fopen(path, "re"), .path = path, .kind = kind};
    if (!lines->file)
        return skf_fail(SKF_ERROR_INPUT, "cannot open the %s %s: %s", kind, path, strerror(errno));
    const int first = getc(lines->file);
    lines->is_wide = first == 0xFF || first == 0xFE;
    ungetc(first, lines->file);
    return skf_ok();
}

/* All that counts in these files is ASCII, so of UTF-16 the bytes that are not 0 are enough. */
static int next_byte(skf_lines *lines)
{
    const int byte = getc_unlocked(lines->file);
    return byte == 0 && lines->is_wide ? getc_unlocked(lines->file) : byte;
}

static char *trim(char *text)
{
    text += strspn(text, BLANKS);
    size_t length = strlen(text);
    while (length > 0 && strchr(BLANKS, text[length - 1]))
        length--;
    text[length] = '\0';
    return text;
}

skf_status skf_lines_next(skf_lines *lines, char **line)
{
    size_t length = 0;
    int byte;
    lines->number++;
    while ((byte = next_byte(lines)) != EOF && byte != '\n' && byte != '\r') {
        if (byte == 0 || length + 1 == sizeof lines->text)
            return skf_fail(SKF_ERROR_INPUT, "%s is not a %s: line %lld is not text, or too long",
                            lines->path, lines->kind, lines->number);
        lines->text[length++] = (char)byte;
    }
    lines->text[length] = '\0';
    const int after = byte == '\r' ? next_byte(lines) : '\n';
    if (after != '\n')
        ungetc(after, lines->file);
    if (ferror(lines->file))
        return skf_fail(SKF_ERROR_INPUT, "cannot read the %s %s: %s", lines->kind, lines->path,
                        strerror(errno));

    /* A person sees neither byte order marks, which joined files have in the middle, nor no-break spaces. */
    for (char *at = lines->text; (at = strstr(at, "\xC2\xA0")); at += 2)
        at[0] = at[1] = ' ';
    char *start = lines->text + strspn(lines->text, "\xEF\xBB\xBF\xFE\xFF");
    *line = byte == EOF && length == 0 ? NULL : start + strspn(start, " ");
    return skf_ok();
}

char *skf_unquote(char *text)
{
    text = trim(text);
    const size_t length = strlen(text);
    if (length < 2 || !strchr("'\"", text[0]) || text[length - 1] != text[0])
        return text;
    text[length - 1] = '\0';
    return trim(text + 1);
}

char *skf_take_field(char **rest, char separator)
{
    const char *blanks = separator == '\t' ? " " : " \t";
    char *start = *rest + strspn(*rest, blanks), *at = start;
    char closer = '\0', last = '='; /* a quote opens only a value: elsewhere it marks minutes or seconds */
    for (; *at; at++) {
        if (closer) {
            if (*at == closer)
                closer = '\0';
        } else if (*at == separator || (separator == ' ' && *at == '\t') ||
                   (*at == '#' && (at == start || strchr(BLANKS, at[-1])))) {
            break;
        } else if (*at == '[') {
            closer = ']';
        } else if ((*at == '\'' || *at == '"') && last == '=') {
            closer = *at;
        }
        if (*at != ' ')
            last = *at;
    }
    *rest = *at && *at != '#' ? at + 1 : NULL;
    *at = '\0';
    return skf_unquote(start);
}
