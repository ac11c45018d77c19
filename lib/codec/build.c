/* Building a value that has spans, in the caller's memory. */
#include "codec/nodes.h"

/* Adds zeros up to an aligned place, and `size` more. Returns that place, or NULL. */
static void *extend(struct snapbus_builder *builder, uint64_t size, size_t align)
{
    size_t from = builder->size;
    uint64_t start = sb_round_up(from, align);
    builder->size = (size_t)SB_MIN(start + size, SNAPBUS_VALUE_MAX + UINT64_C(1));
    if (builder->size > builder->room)
        return NULL;
    memset((char *)builder->value + from, 0, builder->size - from);
    return (char *)builder->value + start;
}

void *snapbus_build_begin(struct snapbus_builder *builder, const snapbus_type *type, void *buffer,
                          size_t room)
{
    *builder = (struct snapbus_builder){type, buffer, SB_MIN(room, (size_t)SNAPBUS_VALUE_MAX)};
    return extend(builder, type->layout->fixed_size, 1);
}

static void *add_span(struct snapbus_builder *builder, struct snapbus_span *span, size_t count,
                      uint64_t size, size_t align)
{
    if (!count)
        return builder->size > builder->room ? NULL : builder->value;
    char *elements = extend(builder, size, align);
    if (elements)
        *span =
            (struct snapbus_span){(uint32_t)(elements - (char *)builder->value), (uint32_t)count};
    return elements;
}

void *snapbus_build_array(struct snapbus_builder *builder, struct snapbus_span *span, size_t count,
                          size_t element_size, size_t element_align)
{
    uint64_t size = SB_MIN((uint64_t)count, UINT32_MAX) * SB_MIN((uint64_t)element_size, INT32_MAX);
    return add_span(builder, span, count, size, element_align);
}

void snapbus_build_text(struct snapbus_builder *builder, struct snapbus_span *span,
                        const char *text, size_t size)
{
    char *to = add_span(builder, span, size, SB_MIN((uint64_t)size, UINT32_MAX) + 1, 1);
    if (to && size)
        memcpy(to, text, size);
}

int snapbus_build_end(const struct snapbus_builder *builder)
{
    if (builder->size > builder->room)
        return sb_fail(EMSGSIZE, "the value needs %zu bytes or more, and has room for %zu",
                       builder->size, builder->room);
    int r = snapbus_type_check(builder->type, builder->value, builder->size);
    if (r < 0)
        return r;
    return (int)builder->size;
}
