/* Keys and patterns: which are valid, how they hash, and what matches. */
#pragma once

#include <string.h>

#include "base/base.h"

/* The length of the well-formed UTF-8 character that starts `text`, or 0. `size` is above 0. */
size_t sb_utf8_next(const char *text, size_t size);
bool sb_utf8_valid(const char *text, size_t size);

/* Returns the key's length. */
int sb_key_check(const char *key);
uint64_t sb_key_hash(uint64_t seed, const char *key, size_t size);

/* Points into the text that it was parsed from. */
struct sb_pattern {
    const char *text;
    uint32_t size; /* without the '*' */
    bool prefix;
};

int sb_pattern_parse(const char *text, struct sb_pattern *pattern);

/* The order of text, with a prefix before the key that spells the same. For qsort(). */
int sb_pattern_compare(const void *left, const void *right);

static inline struct sb_pattern sb_pattern_of_key(const char *key, size_t size)
{
    return (struct sb_pattern){key, (uint32_t)size, false};
}

/* Whether `outer` matches every key that `inner` does. */
static inline bool sb_pattern_covers(struct sb_pattern outer, struct sb_pattern inner)
{
    bool fits = outer.prefix ? outer.size <= inner.size : !inner.prefix && outer.size == inner.size;
    return fits && memcmp(outer.text, inner.text, outer.size) == 0;
}

static inline bool sb_pattern_overlaps(struct sb_pattern a, struct sb_pattern b)
{
    return sb_pattern_covers(a, b) || sb_pattern_covers(b, a);
}

/* A sorted set of patterns in which none covers another. */
struct sb_filter {
    struct sb_pattern *patterns;
    size_t count;
    char *text; /* the patterns as they were given, each ended by a zero byte */
    size_t text_size;
    bool has_prefix;
};

int sb_filter_init(struct sb_filter *filter, const char *const *patterns, size_t count);
int sb_filter_init_text(struct sb_filter *filter, const char *text, size_t size);
void sb_filter_deinit(struct sb_filter *filter);
bool sb_filter_covers(const struct sb_filter *filter, struct sb_pattern pattern);

static inline bool sb_filter_overlaps(const struct sb_filter *filter, struct sb_pattern pattern)
{
    for (size_t i = 0; i < filter->count; i++)
        if (sb_pattern_overlaps(filter->patterns[i], pattern))
            return true;
    return false;
}

static inline bool sb_filter_is_everything(const struct sb_filter *filter)
{
    return filter->patterns[0].size == 0;
}
