/* The inside of a parsed type. */
#pragma once

#include "codec/type.h"

#define SB_NESTING_MAX 32
#define SB_TOO_LARGE "its values would be over the limit of 1 GiB"

struct sb_node {
    struct snapbus_layout layout;
    _Alignas(8) uint32_t height; /* levels of arrays and records in it */
};

/* One allocation: the nodes, the enumerators, the text, and then the names. */
struct snapbus_type {
    const struct snapbus_layout *layout;
    const char *text;
    size_t node_count;
    struct sb_node nodes[];
};

static inline size_t sb_node_index(const snapbus_type *type, const struct snapbus_layout *layout)
{
    return (size_t)((const struct sb_node *)layout - type->nodes);
}

/* Gives the nodes their offsets, sizes and alignments. The parser has given those of scalars. */
int sb_type_lay_out(snapbus_type *type);

/* Whether a part's count is the value's and not the type's. */
static inline bool sb_layout_is_counted(const struct snapbus_layout *layout)
{
    return layout->kind == SNAPBUS_KIND_ARRAY ? !layout->count : layout->kind <= SNAPBUS_KIND_JSON;
}

/* The size and the alignment of the elements of such a part. */
static inline uint32_t sb_element_size(const struct snapbus_layout *layout)
{
    return layout->child ? layout->child->fixed_size : 1;
}

static inline uint32_t sb_element_align(const struct snapbus_layout *layout)
{
    return layout->child ? layout->child->align : 1;
}

/* The field in which a walk has failed, which the walk fills in on its way out. */
struct sb_path {
    char text[160];
};

/* `name` is NULL for an element. */
void sb_path_prepend(struct sb_path *path, const char *name, size_t index);

/* Puts "field 'PATH'", or "the value" for an empty path, before the message. */
int sb_path_fail(const struct sb_path *path, int result);
