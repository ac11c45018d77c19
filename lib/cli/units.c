#include "cli/units.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct {
    const char *name;
    double ns;
} time_units[] = {{"ns", 1},    {"us", 1e3},   {"ms", 1e6}, {"s", 1e9},  {"min", 60e9},
                  {"h", 36e11}, {"d", 864e11}, {"m", 60e9}, {"µs", 1e3}, {"", 1e9}};

enum { PRINTED_TIME_UNITS = 7 };

int sb_parse_count(const char *text, uint64_t most, uint64_t *count)
{
    char *end;
    errno = 0;
    *count = strtoull(text, &end, 10);
    if (!isdigit((unsigned char)*text) || *end)
        return sb_fail(EINVAL, "'%s' is not a whole number from 0 up", text);
    if (errno || *count > most)
        return sb_fail(EINVAL, "%s is over the limit of %" PRIu64, text, most);
    return 0;
}

/* Returns the unit that follows a decimal number, or NULL. */
static const char *split(const char *text, double *number)
{
    char *end;
    *number = strtod(text, &end);
    bool decimal = (isdigit((unsigned char)*text) || *text == '.') && !strpbrk(text, "xX");
    if (decimal && end != text && *number < 1e300)
        return end + strspn(end, " ");
    return NULL;
}

int sb_parse_number(const char *text, double *number)
{
    const char *unit = split(text, number);
    if (unit && !*unit)
        return 0;
    return sb_fail(EINVAL, "'%s' is not a number from 0 up", text);
}

int sb_parse_size(const char *text, uint64_t *bytes)
{
    static const char prefixes[] = "KMGT";
    double number;
    const char *unit = split(text, &number);
    const char *prefix = unit && *unit ? strchr(prefixes, toupper((unsigned char)*unit)) : NULL;
    if (prefix) {
        number *= (double)(UINT64_C(1024) << 10 * (prefix - prefixes));
        unit += 1 + (tolower((unsigned char)unit[1]) == 'i');
    }
    if (!unit || (*unit && strcasecmp(unit, "B") != 0) || number >= 0x1p53)
        return sb_fail(EINVAL, "'%s' is not a size, such as 4096, 64K or 1.5G", text);
    *bytes = (uint64_t)number;
    return 0;
}

int sb_parse_duration(const char *text, int64_t *ns)
{
    *ns = SNAPBUS_FOREVER;
    if (strcmp(text, "forever") == 0)
        return 0;
    double number;
    const char *unit = split(text, &number);
    for (size_t i = 0; unit && i < SB_COUNT(time_units); i++) {
        if (strcmp(unit, time_units[i].name) == 0 && number * time_units[i].ns < 0x1p62) {
            *ns = (int64_t)(number * time_units[i].ns + 0.5);
            return 0;
        }
    }
    return sb_fail(EINVAL, "'%s' is not a duration, such as 2.5 (seconds), 20ms, 5min or forever",
                   text);
}

static struct sb_short_text format(double number, bool whole, const char *unit)
{
    struct sb_short_text result;
    snprintf(result.text, sizeof result.text, "%.*f %s", !whole && number < 99.95, number, unit);
    return result;
}

struct sb_short_text sb_format_size(double bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    size_t unit = 0;
    for (; bytes >= 1024 && unit + 1 < SB_COUNT(units); unit++)
        bytes /= 1024;
    return format(bytes, unit == 0, units[unit]);
}

struct sb_short_text sb_format_duration(double ns)
{
    size_t unit = 0;
    while (unit + 1 < PRINTED_TIME_UNITS && ns >= time_units[unit + 1].ns)
        unit++;
    return format(ns / time_units[unit].ns, unit == 0, time_units[unit].name);
}
