/* Following a plan: copying a value's fields to where another type has them. */
#include <stdlib.h>

#include "codec/nodes.h"
#include "codec/plan.h"
#include "region/payload.h"

/* Padding alone cannot make a value this many times larger. Spans that share their bytes could. */
enum { MOST_GROWTH = 8, STEPS_ON_THE_STACK = 256 };

struct conversion {
    const struct sb_plan *plan;
    const char *value;
    size_t value_size;
    char *buffer;
    size_t room;
    uint64_t size; /* so far; it goes on counting beyond `room` */
    uint64_t most;
    struct sb_path path;
};

/* Where a part is in the value, and where it goes. */
struct places {
    uint64_t from;
    uint64_t to;
};

static const struct sb_step_to_part *step_of(const struct conversion *conversion,
                                             const struct snapbus_layout *layout)
{
    return &conversion->plan->steps[sb_node_index(conversion->plan->type, layout)];
}

/* Each of these returns false for bytes that are no value. */
static bool copy(const struct conversion *conversion, struct places at, uint64_t size)
{
    if (at.from + size > conversion->value_size)
        return false;
    if (at.to + size <= conversion->room)
        sb_payload_copy(conversion->buffer + at.to, conversion->value + at.from, (size_t)size);
    return true;
}

/* Adds zeros up to `end`. */
static bool extend(struct conversion *conversion, uint64_t end)
{
    if (end <= conversion->room && end > conversion->size)
        memset(conversion->buffer + conversion->size, 0, (size_t)(end - conversion->size));
    conversion->size = end;
    return end <= conversion->most;
}

static bool convert_part(struct conversion *conversion, const struct snapbus_layout *layout,
                         struct places at);

static bool is_plain(const struct conversion *conversion, const struct snapbus_layout *layout)
{
    return layout->size && step_of(conversion, layout)->is_same;
}

static bool convert_elements(struct conversion *conversion, const struct snapbus_layout *array,
                             struct places at, uint64_t count)
{
    if (!array->child || is_plain(conversion, array->child))
        return copy(conversion, at, count * sb_element_size(array));
    for (; count; count--) {
        if (!convert_part(conversion, array->child, at))
            return false;
        at.from += step_of(conversion, array)->element_size;
        at.to += sb_element_size(array);
    }
    return true;
}

static bool load_span(const struct conversion *conversion, const struct sb_step_to_part *step,
                      uint64_t from, struct snapbus_span *span)
{
    if (from + (step->is_tail ? 0 : sizeof *span) > conversion->value_size)
        return false;
    if (step->is_tail) {
        size_t size = conversion->value_size - (size_t)from;
        *span = (struct snapbus_span){(uint32_t)from, (uint32_t)(size / step->element_size)};
        return size % step->element_size == 0;
    }
    sb_payload_copy(span, conversion->value + from, sizeof *span);
    /* So that the compiler does not load it again. */
    sb_compiler_fence();
    return span->offset + (uint64_t)span->count * step->element_size <= conversion->value_size;
}

static bool convert_counted(struct conversion *conversion, const struct snapbus_layout *layout,
                            struct places at)
{
    struct snapbus_span span;
    if (!load_span(conversion, step_of(conversion, layout), at.from, &span))
        return false;
    if (!span.count)
        return true;
    uint64_t start = sb_round_up(conversion->size, sb_element_align(layout));
    bool has_zero = layout->has_spans && layout->kind == SNAPBUS_KIND_TEXT;
    if (!extend(conversion, start + (uint64_t)span.count * sb_element_size(layout) + has_zero))
        return false;
    struct snapbus_span made = {(uint32_t)start, span.count};
    if (layout->has_spans && at.to + sizeof made <= conversion->room)
        memcpy(conversion->buffer + at.to, &made, sizeof made);
    return convert_elements(conversion, layout, (struct places){span.offset, start}, span.count);
}

static bool convert_part(struct conversion *conversion, const struct snapbus_layout *layout,
                         struct places at)
{
    if (is_plain(conversion, layout))
        return copy(conversion, at, layout->size);
    if (sb_layout_is_counted(layout))
        return convert_counted(conversion, layout, at);
    if (layout->kind == SNAPBUS_KIND_ARRAY)
        return convert_elements(conversion, layout, at, layout->count);
    for (const struct snapbus_layout *field = layout->child; field; field = field->next) {
        struct places inner = {at.from + step_of(conversion, field)->offset, at.to + field->offset};
        if (convert_part(conversion, field, inner))
            continue;
        sb_path_prepend(&conversion->path, field->name, 0);
        return false;
    }
    return true;
}

int sb_plan_convert(const struct sb_plan *plan, const void *value, size_t size, void *buffer,
                    size_t room)
{
    const struct snapbus_layout *root = plan->type->layout;
    uint64_t most = root->fixed_size + MOST_GROWTH * (uint64_t)size;
    struct conversion conversion = {plan, value, size, buffer, room};
    conversion.most = SB_MIN(most, SNAPBUS_VALUE_MAX);
    if (extend(&conversion, root->fixed_size) &&
        convert_part(&conversion, root, (struct places){0}))
        return (int)conversion.size;
    return sb_path_fail(&conversion.path,
                        sb_fail_constant(EBADMSG, "goes beyond the value's bytes"));
}

/* Without a `value` it only matches. */
static int use_plan(struct sb_plan *plan, const char *found, const void *value, size_t size,
                    void *buffer, size_t room)
{
    uint32_t most;
    int r = sb_type_is_open(plan->type->text)
                ? 0
                : sb_plan_make(&(struct sb_plan){plan->type}, found, strlen(found), &most);
    if (r < 0)
        return r;
    r = sb_plan_match(plan, found, strlen(found), &most);
    if (r < 0 || !value)
        return r;
    return sb_plan_convert(plan, value, size, buffer, room);
}

static int use_new_plan(const snapbus_type *type, const char *found, const void *value, size_t size,
                        void *buffer, size_t room)
{
    struct sb_step_to_part few[STEPS_ON_THE_STACK];
    struct sb_plan plan = {type, few};
    if (type->node_count > SB_COUNT(few))
        plan.steps = malloc(type->node_count * sizeof *few);
    if (!plan.steps)
        return sb_fail_memory();
    memset(plan.steps, 0, type->node_count * sizeof *few);
    int r = use_plan(&plan, found, value, size, buffer, room);
    if (plan.steps != few)
        free(plan.steps);
    return r;
}

int snapbus_type_accepts(const snapbus_type *type, const char *found)
{
    if (strcmp(type->text, found) == 0)
        return 0;
    return use_new_plan(type, found, NULL, 0, NULL, 0);
}

int snapbus_type_convert(const snapbus_type *type, const char *found, const void *value,
                         size_t size, void *buffer, size_t room)
{
    return use_new_plan(type, found, value ? value : "", size, buffer, room);
}
