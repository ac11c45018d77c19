/* Type descriptions: their grammar, their canonical spelling, and their layout in memory. */
#pragma once

#include "base/buffer.h"

#define SB_TYPE_NESTING_MAX 32

enum sb_kind {
    SB_KIND_BYTES, /* these three vary in size, and are never part of another type */
    SB_KIND_TEXT,
    SB_KIND_JSON,
    SB_KIND_BOOL,
    SB_KIND_UNSIGNED,
    SB_KIND_SIGNED,
    SB_KIND_FLOAT,
    SB_KIND_CHARS,
    SB_KIND_ARRAY,
    SB_KIND_RECORD,
};

/* Nodes refer to each other by index. Index 0 is no node. */
struct sb_node {
    enum sb_kind kind;
    uint32_t size; /* 0 if it varies */
    uint32_t align;
    uint32_t height; /* levels of arrays and records in it */
    uint32_t count;  /* of elements or fields */
    uint32_t child;  /* the element, or the first field */

    /* For a field of a record. */
    uint32_t next;
    uint32_t offset;
    uint32_t name; /* where it is in the text */
    uint32_t name_size;
};

struct sb_type {
    struct sb_buffer text; /* without blanks, and ended by a zero byte */
    struct sb_buffer nodes;
    uint32_t root;
};

/* `type` is all zero or an earlier result, whose memory is used again. */
int sb_type_parse(struct sb_type *type, const char *description);
void sb_type_deinit(struct sb_type *type);

static inline const char *sb_type_text(const struct sb_type *type)
{
    return (const char *)type->text.data;
}

static inline struct sb_node *sb_type_node(const struct sb_type *type, uint32_t index)
{
    return index ? &SB_ARRAY(struct sb_node, &type->nodes)[index - 1] : NULL;
}

static inline struct sb_node *sb_type_root(const struct sb_type *type)
{
    return &SB_ARRAY(struct sb_node, &type->nodes)[type->root - 1];
}
