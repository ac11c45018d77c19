#include "support/moment.h"

#include <regex.h>
#include <stdlib.h>
#include <string.h>

/* ISO 8601, with or without separators. All that follows the day may be left out from its end. */
#define TWO "([0-9]{2})"
#define DAY_FORM "([0-9]{4})-?" TWO "-?" TWO
#define TIME_FORM "[T ]" TWO "(:?" TWO "(:?" TWO "([.,][0-9]+)?)?)?"
#define ZONE_FORM " ?(Z|UTC|([+-])" TWO "(:?" TWO ")?)"

enum {
    YEAR = 1,
    MONTH,
    DAY,
    HOUR = 5,
    MINUTE = 7,
    SECOND = 9,
    FRACTION,
    ZONE = 12,
    ZONE_SIGN,
    ZONE_HOURS,
    ZONE_MINUTES = 16,
    PARTS
};

static bool match_date(const char *text, regmatch_t parts[PARTS])
{
    regex_t form;
    if (regcomp(&form, "^" DAY_FORM "(" TIME_FORM ")?(" ZONE_FORM ")?$", REG_EXTENDED | REG_ICASE))
        must(NULL);
    bool matches = regexec(&form, text, PARTS, parts, 0) == 0;
    regfree(&form);
    return matches;
}

/* 0 for a part that was left out. */
static int number_at(const char *text, regmatch_t part)
{
    int number = 0;
    for (regoff_t at = part.rm_so; at < part.rm_eo; at++)
        number = 10 * number + text[at] - '0';
    return number;
}

static int64_t fraction_at(const char *text, regmatch_t part)
{
    int64_t sum_ns = 0;
    int64_t unit_ns = SB_SECOND / 10;
    for (regoff_t at = part.rm_so + 1; at < part.rm_eo; at++, unit_ns /= 10)
        sum_ns += (text[at] - '0') * unit_ns;
    return sum_ns;
}

static int date_of(const char *text, const regmatch_t parts[PARTS], int64_t *date_ns)
{
    const struct tm given = {.tm_year = number_at(text, parts[YEAR]) - 1900,
                             .tm_mon = number_at(text, parts[MONTH]) - 1,
                             .tm_mday = number_at(text, parts[DAY]),
                             .tm_hour = number_at(text, parts[HOUR]),
                             .tm_min = number_at(text, parts[MINUTE]),
                             .tm_sec = number_at(text, parts[SECOND]),
                             .tm_isdst = -1};
    if (given.tm_year < 0 || given.tm_year > 300)
        return sb_fail(EINVAL, "'%s' is not in the years 1900 to 2200", text);
    struct tm found = given;
    int64_t seconds = parts[ZONE].rm_so < 0 ? mktime(&found) : timegm(&found);
    int zone_hours = number_at(text, parts[ZONE_HOURS]);
    int zone_minutes = number_at(text, parts[ZONE_MINUTES]);
    if (found.tm_mon != given.tm_mon || found.tm_mday != given.tm_mday ||
        found.tm_hour != given.tm_hour || found.tm_min != given.tm_min || zone_hours > 23 ||
        zone_minutes > 59)
        return sb_fail(EINVAL, "'%s' is a day or a time that does not exist", text);
    int64_t zone_seconds = 3600 * zone_hours + 60 * zone_minutes;
    bool is_west = parts[ZONE_SIGN].rm_so >= 0 && text[parts[ZONE_SIGN].rm_so] == '-';
    seconds += is_west ? zone_seconds : -zone_seconds;
    *date_ns = seconds * SB_SECOND + fraction_at(text, parts[FRACTION]);
    return 0;
}

struct moment flag_moment(const struct command *command, const char *name)
{
    const char *text = flag_text(command, name);
    if (!text)
        return (struct moment){NO_MOMENT};
    struct moment moment = {*text == '-' ? BEFORE_END : AFTER_START};
    if (sb_parse_duration(text + (*text == '-'), &moment.ns) == 0) {
        moment.ns = sb_deadline_ns(0, moment.ns);
        return moment;
    }
    regmatch_t parts[PARTS];
    if (!match_date(text, parts))
        command_refuse(command,
                       "--%s is a time after the start such as 90s, a time before the end such as "
                       "-10s, or a date such as 2026-12-27T14:05, not '%.100s'",
                       name, text);
    moment.kind = AT_DATE;
    if (date_of(text, parts, &moment.ns) < 0)
        command_refuse(command, "--%s: %s", name, snapbus_error());
    return moment;
}
