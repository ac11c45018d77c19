/* Checking a value's spans.
 *
 * The parts have one legal order: that of a walk through the fields, in which the elements of a
 * span come before the parts of those elements. Each starts at the first aligned place after the
 * one before, with zeros between. So one pass checks a value, equal values have equal bytes, and no
 * two spans share bytes.
 */
#include <stdio.h>

#include "codec/nodes.h"

struct walk {
    const uint8_t *value;
    size_t size;
    uint64_t end; /* of the parts so far */
    struct sb_path path;
};

void sb_path_prepend(struct sb_path *path, const char *name, size_t index)
{
    struct sb_path inner = *path;
    const char *dot = *inner.text && *inner.text != '[' ? "." : "";
    if (name)
        snprintf(path->text, sizeof path->text, "%.40s%s%.110s", name, dot, inner.text);
    else
        snprintf(path->text, sizeof path->text, "[%zu]%s%.110s", index, dot, inner.text);
}

int sb_path_fail(const struct sb_path *path, int result)
{
    if (*path->text)
        return sb_fail(-result, "field '%s' %s", path->text, snapbus_error());
    return sb_fail(-result, "the value %s", snapbus_error());
}

static int check_part(struct walk *walk, const struct snapbus_layout *layout, uint64_t at);

static int check_elements(struct walk *walk, const struct snapbus_layout *element, uint64_t at,
                          uint32_t count)
{
    for (uint32_t i = 0; element && element->has_spans && i < count; i++) {
        if (check_part(walk, element, at + (uint64_t)i * element->fixed_size) == 0)
            continue;
        sb_path_prepend(&walk->path, NULL, i);
        return -EBADMSG;
    }
    return 0;
}

static int check_span(struct walk *walk, const struct snapbus_layout *layout, uint64_t at)
{
    struct snapbus_span span;
    memcpy(&span, walk->value + at, sizeof span);
    uint64_t start = sb_round_up(walk->end, sb_element_align(layout));
    if (span.offset != (span.count ? start : 0))
        return sb_fail(EBADMSG, "starts at byte %u, and belongs at %" PRIu64, span.offset,
                       span.count ? start : 0);
    if (!span.count)
        return 0;
    bool is_text = layout->kind == SNAPBUS_KIND_TEXT;
    uint64_t end = start + (uint64_t)span.count * sb_element_size(layout) + is_text;
    if (end > walk->size)
        return sb_fail(EBADMSG, "has a count of %u, which goes beyond the value", span.count);
    for (; walk->end < start; walk->end++)
        if (walk->value[walk->end])
            return sb_fail(EBADMSG, "has padding before it that is not zero");
    if (is_text && walk->value[end - 1])
        return sb_fail(EBADMSG, "is not followed by a zero byte");
    walk->end = end;
    return check_elements(walk, layout->child, start, span.count);
}

/* For a part that has spans. */
static int check_part(struct walk *walk, const struct snapbus_layout *layout, uint64_t at)
{
    if (sb_layout_is_counted(layout))
        return check_span(walk, layout, at);
    if (layout->kind == SNAPBUS_KIND_ARRAY)
        return check_elements(walk, layout->child, at, layout->count);
    for (const struct snapbus_layout *field = layout->child; field; field = field->next) {
        if (!field->has_spans || check_part(walk, field, at + field->offset) == 0)
            continue;
        sb_path_prepend(&walk->path, field->name, 0);
        return -EBADMSG;
    }
    return 0;
}

int snapbus_type_check(const snapbus_type *type, const void *value, size_t size)
{
    const struct snapbus_layout *root = type->layout;
    if (sb_sizes_check(sb_type_sizes(type), size) < 0)
        return sb_fail(EMSGSIZE, "the value %s", snapbus_error());
    if (!root->has_spans)
        return 0;
    struct walk walk;
    walk.value = value;
    walk.size = size;
    walk.end = root->fixed_size;
    *walk.path.text = '\0';
    if (check_part(&walk, root, 0) < 0)
        return sb_path_fail(&walk.path, -EBADMSG);
    if (walk.end != size)
        return sb_fail(EBADMSG, "the value has %zu bytes, and its parts end after %" PRIu64, size,
                       walk.end);
    return 0;
}
