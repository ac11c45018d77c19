/* Which sizes fit a type. */
#include "codec/nodes.h"

#define OPEN_END ",...}"

struct sb_sizes sb_type_sizes(const snapbus_type *type)
{
    const struct snapbus_layout *part = snapbus_type_layout(type);
    if (part->size)
        return (struct sb_sizes){part->size, 0};
    if (part->has_spans)
        return (struct sb_sizes){part->fixed_size, 1};
    if (part->kind == SNAPBUS_KIND_RECORD)
        for (part = part->child; part->next;)
            part = part->next;
    return (struct sb_sizes){part->offset, sb_element_size(part)};
}

int sb_sizes_check(struct sb_sizes sizes, size_t size)
{
    if (!sizes.step && size != sizes.least)
        return sb_fail(EMSGSIZE, "has %zu bytes, and its type takes %u", size, sizes.least);
    if (size > SNAPBUS_VALUE_MAX)
        return sb_fail(EMSGSIZE, "has %zu bytes, over the limit of 1 GiB", size);
    if (sizes.step == 1 && size < sizes.least)
        return sb_fail(EMSGSIZE, "has %zu bytes, and its type takes at least %u", size,
                       sizes.least);
    if (sizes.step && (size < sizes.least || (size - sizes.least) % sizes.step))
        return sb_fail(EMSGSIZE,
                       "has %zu bytes, and its type takes %u and then %u for each element", size,
                       sizes.least, sizes.step);
    return 0;
}

int snapbus_type_length(const snapbus_type *type, size_t size)
{
    struct sb_sizes sizes = sb_type_sizes(type);
    if (sb_sizes_check(sizes, size) < 0)
        return sb_fail(EMSGSIZE, "the value %s", snapbus_error());
    if (snapbus_type_layout(type)->has_spans)
        return sb_fail_constant(ENOTSUP, "the type has spans, each of which has its own length");
    if (!sizes.step || !snapbus_type_layout(type)->child)
        return 0;
    return (int)((size - sizes.least) / sizes.step);
}

bool sb_type_varies(const char *text)
{
    return sb_type_variation(text, strlen(text)) != SB_IS_FIXED;
}

bool sb_type_is_open(const char *text)
{
    return strstr(text, OPEN_END);
}
