#include "base/names.h"

#include <stdlib.h>

#include "base/buffer.h"

size_t sb_utf8_next(const char *text, size_t size)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const uint8_t *bytes = (const uint8_t *)text;
    if (bytes[0] < 0x80)
        return 1;
    size_t length = 2 + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
    if (bytes[0] < 0xc0 || bytes[0] > 0xf4 || length > size)
        return 0;
    uint32_t point = bytes[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        point = point << 6 | (bytes[i] & 0x3f);
    }
    bool surrogate = point >= 0xd800 && point <= 0xdfff;
    return point < smallest[length] || point > 0x10ffff || surrogate ? 0 : length;
}

bool sb_utf8_valid(const char *text, size_t size)
{
    for (size_t at = 0, step; at < size; at += step) {
        step = sb_utf8_next(text + at, size - at);
        if (!step)
            return false;
    }
    return true;
}

static int check_text(const char *text, size_t size)
{
    if (size > SNAPBUS_KEY_MAX)
        return sb_fail(EINVAL, "the key '%.32s...' is too long: the limit is %d bytes", text,
                       SNAPBUS_KEY_MAX);
    if (!sb_utf8_valid(text, size))
        return sb_fail(EINVAL, "the key '%s' is not valid UTF-8", text);
    return 0;
}

int sb_pattern_parse(const char *text, struct sb_pattern *pattern)
{
    size_t size = text ? strnlen(text, SNAPBUS_KEY_MAX + 2) : 0;
    if (!size)
        return sb_fail(EINVAL, "a key cannot be empty");
    bool prefix = text[size - 1] == '*';
    *pattern = (struct sb_pattern){text, (uint32_t)(size - prefix), prefix};
    return check_text(text, pattern->size);
}

int sb_key_check(const char *key)
{
    struct sb_pattern pattern;
    int r = sb_pattern_parse(key, &pattern);
    if (r < 0)
        return r;
    if (pattern.prefix)
        return sb_fail(EINVAL, "'%s' is a pattern: a key cannot end in '*'", key);
    return (int)pattern.size;
}

uint64_t sb_key_hash(uint64_t seed, const char *key, size_t size)
{
    const uint64_t multiplier = UINT64_C(0x9e3779b97f4a7c15);
    uint64_t hash = seed;
    for (size_t at = 0; at < size; at += 8) {
        uint64_t word = 0;
        memcpy(&word, key + at, SB_MIN(size - at, 8));
        hash = (hash ^ word) * multiplier;
        hash ^= hash >> 32;
    }
    hash *= multiplier;
    return hash ^ (hash >> 32);
}

int sb_pattern_compare(const void *left, const void *right)
{
    const struct sb_pattern *a = left;
    const struct sb_pattern *b = right;
    int order = memcmp(a->text, b->text, SB_MIN(a->size, b->size));
    if (order)
        return order;
    return a->size != b->size ? (int)a->size - (int)b->size : b->prefix - a->prefix;
}

static int parse_all(struct sb_filter *filter)
{
    struct sb_buffer parsed = {0};
    int r = 0;
    for (size_t at = 0; r == 0 && at < filter->text_size; at += strlen(filter->text + at) + 1) {
        struct sb_pattern *pattern = sb_buffer_extend(&parsed, sizeof *pattern);
        r = pattern ? sb_pattern_parse(filter->text + at, pattern) : -ENOMEM;
    }
    filter->patterns = SB_ARRAY(struct sb_pattern, &parsed);
    if (r < 0)
        return r;

    size_t count = SB_LENGTH(struct sb_pattern, &parsed);
    if (count > 1)
        qsort(filter->patterns, count, sizeof *filter->patterns, sb_pattern_compare);
    for (size_t i = 0; i < count; i++) {
        struct sb_pattern next = filter->patterns[i];
        if (filter->count && sb_pattern_covers(filter->patterns[filter->count - 1], next))
            continue;
        filter->patterns[filter->count++] = next;
        filter->has_prefix |= next.prefix;
    }
    return 0;
}

int sb_filter_init_text(struct sb_filter *filter, const char *text, size_t size)
{
    *filter = (struct sb_filter){0};
    if (!size || text[size - 1])
        return sb_fail(EINVAL, "the list of patterns is empty or cut short");
    filter->text = malloc(size);
    if (!filter->text)
        return sb_fail_memory();
    memcpy(filter->text, text, size);
    filter->text_size = size;
    int r = parse_all(filter);
    if (r < 0)
        sb_filter_deinit(filter);
    return r;
}

int sb_filter_init(struct sb_filter *filter, const char *const *patterns, size_t count)
{
    *filter = (struct sb_filter){0};
    struct sb_buffer text = {0};
    int r = count ? 0 : sb_buffer_append(&text, "*", 2);
    for (size_t i = 0; r == 0 && i < count; i++) {
        const char *pattern = patterns[i] ? patterns[i] : "";
        r = sb_buffer_append(&text, pattern, strlen(pattern) + 1);
    }
    if (r == 0)
        r = sb_filter_init_text(filter, (const char *)text.data, text.size);
    sb_buffer_free(&text);
    return r;
}

void sb_filter_deinit(struct sb_filter *filter)
{
    free(filter->patterns);
    free(filter->text);
    *filter = (struct sb_filter){0};
}

/* As no pattern covers another, only the last one that sorts at or before `pattern` can. */
bool sb_filter_covers(const struct sb_filter *filter, struct sb_pattern pattern)
{
    size_t low = 0;
    for (size_t high = filter->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (sb_pattern_compare(&filter->patterns[middle], &pattern) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low && sb_pattern_covers(filter->patterns[low - 1], pattern);
}
