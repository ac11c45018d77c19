/* Which sizes fit a type, and which types fit a reader. */
#include "codec/type.h"

#define OPEN_END ",...}"

struct sb_sizes sb_type_sizes(const snapbus_type *type)
{
    const struct snapbus_layout *part = snapbus_type_layout(type);
    if (part->size)
        return (struct sb_sizes){part->size, 0};
    if (part->kind == SNAPBUS_KIND_RECORD)
        for (part = part->child; part->next;)
            part = part->next;
    return (struct sb_sizes){part->offset, part->child ? part->child->size : 1};
}

int sb_sizes_check(struct sb_sizes sizes, size_t size)
{
    if (!sizes.step && size != sizes.least)
        return sb_fail(EMSGSIZE, "has %zu bytes, and its type takes %u", size, sizes.least);
    if (size > SNAPBUS_VALUE_MAX)
        return sb_fail(EMSGSIZE, "has %zu bytes, over the limit of 1 GiB", size);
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
    if (!sizes.step || !snapbus_type_layout(type)->child)
        return 0;
    return (int)((size - sizes.least) / sizes.step);
}

bool sb_type_varies(const char *text)
{
    return strcmp(text, "bytes") == 0 || strcmp(text, "text") == 0 || strcmp(text, "json") == 0 ||
           strstr(text, "[]");
}

bool sb_type_is_open(const char *text)
{
    return strstr(text, OPEN_END);
}

/* Fields that are added at the end move none of the earlier ones. */
bool sb_type_accepts(const snapbus_type *wanted, const char *text, size_t size, uint32_t *most)
{
    const char *own = snapbus_type_text(wanted);
    *most = UINT32_MAX;
    if (!sb_type_is_open(own))
        return strlen(own) == size && memcmp(own, text, size) == 0;
    size_t shared = strlen(own) - strlen(OPEN_END);
    *most = snapbus_type_layout(wanted)->size;
    if (size <= shared || memcmp(own, text, shared) != 0)
        return false;
    return (text[shared] == ',' || text[shared] == '}') && text[size - 1] == '}';
}
