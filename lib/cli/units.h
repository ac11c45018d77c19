/* Numbers, sizes and durations, as people type and read them. */
#pragma once

#include "base/base.h"

/* Each refuses anything but the whole text being one such value. */
int sb_parse_count(const char *text, uint64_t most, uint64_t *count);
int sb_parse_number(const char *text, double *number); /* finite, and not negative */
int sb_parse_size(const char *text, uint64_t *bytes);  /* "4096", "64k", "1.5GiB": powers of 1024 */
int sb_parse_duration(const char *text, int64_t *ns);  /* "2.5" seconds, "20ms", "forever" (-1) */

struct sb_short_text {
    char text[24];
};

struct sb_short_text sb_format_size(double bytes);
struct sb_short_text sb_format_duration(double ns);
