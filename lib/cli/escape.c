#include "cli/escape.h"

#include "base/names.h"

int sb_control_character(const char *text, size_t length)
{
    const uint8_t *bytes = (const uint8_t *)text;
    int point = length == 1 ? bytes[0] : bytes[0] & (0x7f >> length);
    for (size_t i = 1; i < length; i++)
        point = point << 6 | (bytes[i] & 0x3f);
    bool control = point < 0x20 || (point >= 0x7f && point <= 0x9f) ||
                   (point >= 0x2028 && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069);
    return control ? point : -1;
}

void sb_escape(FILE *out, const char *text, size_t size)
{
    size_t plain = 0;
    for (size_t at = 0, length; at < size; at += SB_MAX(length, 1U)) {
        length = sb_utf8_next(text + at, size - at);
        int point = length ? sb_control_character(text + at, length) : (uint8_t)text[at];
        if (point < 0)
            continue;
        fwrite(text + plain, 1, at - plain, out);
        plain = at + SB_MAX(length, 1U);
        if (point == '\n')
            fputs("\\n", out);
        else if (point == '\t')
            fputs("\\t", out);
        else if (point == '\r')
            fputs("\\r", out);
        else
            fprintf(out, length > 1 ? "\\u%04x" : "\\x%02x", point);
    }
    fwrite(text + plain, 1, size - plain, out);
}
