#include "values/fields.h"

#include <stdio.h>

struct walk {
    int (*visit)(void *context, const struct field *field);
    void *context;
    char name[2 * SNAPBUS_TYPE_MAX];
};

/* How many fields an array has if it is taken apart, or more than the limit. */
static size_t spread_of(const struct snapbus_layout *node)
{
    size_t count = 0;
    if (!node->child || !node->count)
        return 1;
    for (const struct snapbus_layout *part = node->child; part; part = part->next)
        count += spread_of(part);
    if (node->kind == SNAPBUS_KIND_ARRAY)
        count *= SB_MIN(node->count, FIELD_ARRAY_MOST + 1U);
    return SB_MIN(count, FIELD_ARRAY_MOST + 1U);
}

static int walk_node(struct walk *walk, const struct snapbus_layout *node, size_t offset,
                     size_t used)
{
    char *end = walk->name + used;
    size_t room = sizeof walk->name - used;
    int r = 0;
    if (node->kind == SNAPBUS_KIND_RECORD) {
        for (const struct snapbus_layout *part = node->child; r == 0 && part; part = part->next) {
            int size = snprintf(end, room, "%s%s", used ? "." : "", part->name);
            r = walk_node(walk, part, offset + part->offset, used + (size_t)size);
        }
        return r;
    }
    if (node->kind != SNAPBUS_KIND_ARRAY || !node->count || spread_of(node) > FIELD_ARRAY_MOST)
        return walk->visit(walk->context, &(struct field){walk->name, node, offset});
    for (size_t i = 0; r == 0 && i < node->count; i++) {
        int size = snprintf(end, room, "[%zu]", i);
        r = walk_node(walk, node->child, offset + i * node->child->fixed_size, used + (size_t)size);
    }
    return r;
}

int fields_visit(const snapbus_type *type, int (*visit)(void *context, const struct field *field),
                 void *context)
{
    struct walk walk;
    walk.visit = visit;
    walk.context = context;
    walk.name[0] = '\0';
    return walk_node(&walk, snapbus_type_layout(type), 0, 0);
}

int field_open(const struct snapbus_part *whole, const struct snapbus_layout *layout, size_t offset,
               struct snapbus_part *part)
{
    struct snapbus_part parent = *whole;
    parent.data = (const char *)whole->value + offset - layout->offset;
    return snapbus_part_field(&parent, layout, part);
}
