/* Finding the parts of a value in place. */
#include <stdlib.h>

#include "codec/nodes.h"

/* What an empty span points to: an empty text, aligned for any element. */
static const _Alignas(8) uint64_t nothing;

const void *snapbus_span_read(const void *value, size_t size, const struct snapbus_span *span,
                              size_t element_size, size_t element_align, size_t *count)
{
    *count = 0;
    size_t place = (size_t)((uintptr_t)span - (uintptr_t)value);
    if (size < sizeof *span || place > size - sizeof *span)
        return NULL;
    struct snapbus_span loaded;
    memcpy(&loaded, span, sizeof loaded);
    /* So that the compiler does not load it again. */
    sb_compiler_fence();
    if (!loaded.count)
        return &nothing;
    if (loaded.offset > size || (loaded.offset & (element_align - 1)) ||
        (uint64_t)loaded.count * element_size > size - loaded.offset)
        return NULL;
    *count = loaded.count;
    return (const char *)value + loaded.offset;
}

static int fail_outside(void)
{
    return sb_fail_constant(EBADMSG, "a part lies outside the value");
}

static int take_part(const struct snapbus_part *parent, const struct snapbus_layout *layout,
                     const char *place, struct snapbus_part *part)
{
    struct snapbus_part made = {layout, place, 0, parent->value, parent->size};
    size_t left = made.size - (size_t)(place - (const char *)made.value);
    if (left > made.size)
        return fail_outside();
    if (!sb_layout_is_counted(layout))
        made.count = layout->kind == SNAPBUS_KIND_ARRAY ? layout->count : 0;
    else if (!layout->has_spans)
        made.count = left / sb_element_size(layout);
    else
        made.data =
            snapbus_span_read(made.value, made.size, (const void *)place, sb_element_size(layout),
                              sb_element_align(layout), &made.count);
    if (!made.data || layout->fixed_size > left)
        return fail_outside();
    *part = made;
    return 0;
}

int snapbus_part_open(const snapbus_type *type, const void *value, size_t size,
                      struct snapbus_part *part)
{
    const char *start = value ? value : "";
    return take_part(&(struct snapbus_part){.value = start, .size = size}, type->layout, start,
                     part);
}

int snapbus_part_field(const struct snapbus_part *record, const struct snapbus_layout *field,
                       struct snapbus_part *part)
{
    return take_part(record, field, (const char *)record->data + field->offset, part);
}

int snapbus_part_element(const struct snapbus_part *array, size_t index, struct snapbus_part *part)
{
    if (array->layout->kind != SNAPBUS_KIND_ARRAY)
        return sb_fail_constant(ENOENT, "it is no array");
    if (index >= array->count)
        return sb_fail(ENOENT, "the array's length is %zu", array->count);
    const struct snapbus_layout *element = array->layout->child;
    return take_part(array, element, (const char *)array->data + index * element->fixed_size, part);
}

static int step_to_element(const char **path, struct snapbus_part *part)
{
    const char *digits = *path + 1;
    size_t count = strspn(digits, "0123456789");
    if (!count || digits[count] != ']')
        return sb_fail_constant(ENOENT, "expected an index such as [2]");
    *path = digits + count + 1;
    return snapbus_part_element(part, strtoul(digits, NULL, 10), part);
}

static int step_to_field(const char **path, struct snapbus_part *part)
{
    const char *name = *path + (**path == '.');
    size_t size = strcspn(name, ".[");
    *path = name + size;
    if (part->layout->kind != SNAPBUS_KIND_RECORD)
        return sb_fail_constant(ENOENT, "only a record has fields");
    for (const struct snapbus_layout *field = part->layout->child; field; field = field->next)
        if (strncmp(field->name, name, size) == 0 && !field->name[size])
            return snapbus_part_field(part, field, part);
    return sb_fail_constant(ENOENT, "the record has no such field");
}

int snapbus_part_find(const struct snapbus_part *from, const char *path, struct snapbus_part *part)
{
    struct snapbus_part found = *from;
    for (const char *at = path; *at;) {
        int r = *at == '[' ? step_to_element(&at, &found) : step_to_field(&at, &found);
        if (r < 0)
            return sb_fail(-r, "field '%.*s': %s", (int)SB_MIN(at - path, 200), path,
                           snapbus_error());
    }
    *part = found;
    return 0;
}
