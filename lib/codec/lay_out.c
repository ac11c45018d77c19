/* Where the parts of a type lie: as in a C struct, with a span for each part that varies. */
#include "codec/nodes.h"

#define TAIL "[]"

static bool is_at(const char *at, const char *end, const char *word)
{
    return (size_t)(end - at) >= strlen(word) && memcmp(at, word, strlen(word)) == 0;
}

/* Whether text or bytes is next, as a part of another type. */
static bool is_inner_string(const char *at, const char *end)
{
    size_t size = is_at(at, end, "text") ? strlen("text") : 0;
    if (is_at(at, end, "bytes"))
        size = strlen("bytes");
    return size && at + size < end && strchr(",}[", at[size]);
}

/* Whether only fixed lengths follow "[]", and then the end of the type or of its one record. */
static bool is_tail(const char *at, const char *end)
{
    for (at += strlen(TAIL); at < end && *at != '}' && *at != ','; at++)
        if (is_at(at, end, TAIL))
            return false;
    if (is_at(at, end, ",..."))
        at += strlen(",...");
    return end - at <= 1;
}

enum sb_variation sb_type_variation(const char *text, size_t size)
{
    const char *end = text + size;
    bool has_name = false;
    bool has_tail = false;
    if (is_inner_string(text, end))
        return SB_HAS_SPANS;
    for (const char *at = text + 1; at < end; at++) {
        has_name |= *at == '{' && at[-1] != ':';
        if (at[-1] == ':' && is_inner_string(at, end))
            return SB_HAS_SPANS;
        if (*at != '[' || !is_at(at, end, TAIL))
            continue;
        if (at[-1] == ']' || has_tail || !is_tail(at, end))
            return SB_HAS_SPANS;
        has_tail = true;
    }
    if (has_tail)
        return has_name ? SB_HAS_SPANS : SB_HAS_TAIL;
    bool is_string = (size == 4 && (is_at(text, end, "text") || is_at(text, end, "json"))) ||
                     (size == 5 && is_at(text, end, "bytes"));
    return is_string ? SB_HAS_TAIL : SB_IS_FIXED;
}

static bool lay_out(struct snapbus_layout *layout, bool has_spans);

/* Each returns false if the part is too large. */
static bool set_size(struct snapbus_layout *layout, uint64_t size, bool varies)
{
    layout->fixed_size = (uint32_t)size;
    layout->size = varies ? 0 : layout->fixed_size;
    return size <= SNAPBUS_VALUE_MAX;
}

static bool lay_out_record(struct snapbus_layout *record, bool has_spans)
{
    uint64_t size = 0;
    bool varies = false;
    record->align = 1;
    for (const struct snapbus_layout *each = record->child; each; each = each->next) {
        struct snapbus_layout *field = (struct snapbus_layout *)each;
        if (!lay_out(field, has_spans))
            return false;
        size = sb_round_up(size, field->align);
        field->offset = (uint32_t)size;
        size += field->fixed_size;
        varies |= !field->size;
        record->align = SB_MAX(record->align, field->align);
    }
    record->has_spans = varies && has_spans;
    /* An array at the end follows at once. */
    if (!varies || has_spans)
        size = sb_round_up(size, record->align);
    return set_size(record, size, varies);
}

static bool lay_out(struct snapbus_layout *layout, bool has_spans)
{
    if (layout->kind == SNAPBUS_KIND_RECORD)
        return lay_out_record(layout, has_spans);
    const struct snapbus_layout *element = layout->child;
    if (element && !lay_out((struct snapbus_layout *)element, has_spans))
        return false;
    if (sb_layout_is_counted(layout)) {
        layout->has_spans = has_spans;
        layout->align = has_spans ? _Alignof(struct snapbus_span) : sb_element_align(layout);
        return set_size(layout, has_spans ? sizeof(struct snapbus_span) : 0, true);
    }
    if (!element)
        return set_size(layout, layout->size, false);
    layout->align = element->align;
    layout->has_spans = element->has_spans;
    return set_size(layout, (uint64_t)layout->count * element->fixed_size, !element->size);
}

int sb_type_lay_out(snapbus_type *type)
{
    bool has_spans = sb_type_variation(type->text, strlen(type->text)) == SB_HAS_SPANS;
    if (!lay_out((struct snapbus_layout *)type->layout, has_spans))
        return sb_fail(EINVAL, "bad type: " SB_TOO_LARGE);
    return 0;
}
