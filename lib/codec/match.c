/* Making a plan: matching a parsed type with the canonical text of another. */
#include <ctype.h>
#include <stdlib.h>

#include "codec/nodes.h"
#include "codec/plan.h"

struct match {
    struct sb_plan *plan;
    const char *end; /* of the text */
    bool has_spans;
    struct sb_path path;
};

struct extent {
    uint64_t size; /* in its record or array */
    uint32_t align;
};

/* A type within the text. */
struct found {
    const char *word;    /* a scalar, or a record's name */
    const char *body;    /* a record's '{', or an enum's '(' */
    const char *lengths; /* those that are left */
    const char *end;
    struct extent base; /* without the lengths */
};

static char peek(const struct match *match, const char *at)
{
    if (at >= match->end)
        return '\0';
    return *at;
}

static const char *skip_word(const struct match *match, const char *at)
{
    while (peek(match, at) && !strchr("{}()[],:=", peek(match, at)))
        at++;
    return at;
}

static const char *skip_past(const struct match *match, const char *at, char last)
{
    while (at < match->end)
        if (*at++ == last)
            break;
    return at;
}

static bool is_word(const char *from, const char *to, const char *word)
{
    return (size_t)(to - from) == strlen(word) && memcmp(from, word, strlen(word)) == 0;
}

static uint64_t number_at(const struct match *match, const char *at)
{
    uint64_t number = 0;
    for (; isdigit((unsigned char)peek(match, at)); at++)
        number = 10 * number + (uint64_t)(peek(match, at) - '0');
    return number;
}

/* It takes the lengths from the outermost in, until one varies. */
static struct extent measure(const struct match *match, struct found found)
{
    uint64_t count = 1;
    for (const char *at = found.lengths; at < found.end; at = skip_past(match, at, ']')) {
        uint64_t length = number_at(match, at + 1);
        if (!length && match->has_spans)
            return (struct extent){count * sizeof(struct snapbus_span), 4};
        count = SB_MIN(count * SB_MIN(length, UINT32_MAX), UINT32_MAX);
    }
    return (struct extent){SB_MIN(count * found.base.size, UINT32_MAX), found.base.align};
}

static struct extent measure_scalar(const struct match *match, struct found found)
{
    if (is_word(found.word, found.body, "text") || is_word(found.word, found.body, "bytes"))
        return (struct extent){sizeof(struct snapbus_span), 4};
    uint32_t size = (uint32_t)SB_MIN(number_at(match, found.word + 1) / 8, 8U);
    size = (uint32_t)sb_power_of_two(SB_MAX(size, 1U));
    return (struct extent){size, size};
}

/* The fields of a record, one at a time. */
struct fields {
    const char *at; /* before the next, or at the record's '}' */
    struct extent extent;
    const char *name;
    const char *name_end;
    struct found type;
    uint64_t offset;
};

static struct found scan(const struct match *match, const char *at, int nesting);

static bool next_field(const struct match *match, struct fields *fields, int nesting)
{
    char before = peek(match, fields->at);
    if ((before != '{' && before != ',') || nesting > SB_NESTING_MAX)
        return false;
    fields->name = fields->at + 1;
    fields->name_end = skip_word(match, fields->name);
    fields->type = scan(match, skip_past(match, fields->name_end, ':'), nesting + 1);
    struct extent own = measure(match, fields->type);
    fields->at = fields->type.end;
    fields->offset = sb_round_up(fields->extent.size, own.align);
    fields->extent.size = SB_MIN(fields->offset + own.size, UINT32_MAX);
    fields->extent.align = SB_MAX(fields->extent.align, own.align);
    return true;
}

static struct found scan(const struct match *match, const char *at, int nesting)
{
    struct found found = {at, skip_word(match, at)};
    found.lengths = found.body;
    found.base = measure_scalar(match, found);
    if (peek(match, found.body) == '(')
        found.lengths = skip_past(match, found.body, ')');
    if (peek(match, found.body) == '{') {
        struct fields fields = {found.body, {0, 1}};
        while (next_field(match, &fields, nesting))
            continue;
        found.lengths = skip_past(match, fields.at, '}');
        found.base = fields.extent;
        found.base.size = SB_MIN(sb_round_up(found.base.size, found.base.align), UINT32_MAX);
    }
    for (found.end = found.lengths; peek(match, found.end) == '[';)
        found.end = skip_past(match, found.end, ']');
    return found;
}

static struct sb_step_to_part *step_of(const struct match *match,
                                       const struct snapbus_layout *layout)
{
    return &match->plan->steps[sb_node_index(match->plan->type, layout)];
}

static int fail_type(struct found found)
{
    return sb_fail(EPROTOTYPE, "has another type, %.*s", (int)SB_MIN(found.end - found.word, 60),
                   found.word);
}

/* Either may have more names, but none that contradicts the other. */
static int match_enum(const struct match *match, const struct snapbus_layout *wanted,
                      struct found found)
{
    uint64_t value = 0;
    for (const char *at = found.body; peek(match, at) == (at == found.body ? '(' : ','); value++) {
        const char *name = at + 1;
        const char *name_end = at = skip_word(match, name);
        if (peek(match, at) == '=') {
            bool is_negative = peek(match, at + 1) == '-';
            value = is_negative ? 0 - number_at(match, at + 2) : number_at(match, at + 1);
            at = skip_word(match, at + 1);
        }
        for (uint32_t i = 0; i < wanted->enumerator_count; i++) {
            const struct snapbus_enumerator *known = &wanted->enumerators[i];
            if (is_word(name, name_end, known->name) != ((uint64_t)known->value == value))
                return sb_fail(EPROTOTYPE,
                               "is an enum that has %.*s=%" PRId64 ", against %.40s=%" PRId64,
                               (int)SB_MIN(name_end - name, 40), name, (int64_t)value, known->name,
                               known->value);
        }
    }
    return 0;
}

static bool is_scalar(const struct match *match, const struct snapbus_layout *wanted,
                      struct found found)
{
    static const char *const words[] = {[SNAPBUS_KIND_BYTES] = "bytes",
                                        [SNAPBUS_KIND_TEXT] = "text",
                                        [SNAPBUS_KIND_JSON] = "json",
                                        [SNAPBUS_KIND_BOOL] = "bool"};
    if (peek(match, found.body) == '{')
        return false;
    if (wanted->kind == SNAPBUS_KIND_CHARS)
        return is_word(found.word, found.body, "char") &&
               skip_past(match, found.lengths, ']') == found.end &&
               number_at(match, found.lengths + 1) == wanted->size;
    if (found.lengths != found.end)
        return false;
    if (wanted->kind < SB_COUNT(words))
        return is_word(found.word, found.body, words[wanted->kind]);
    return peek(match, found.word) == "uif"[wanted->kind - SNAPBUS_KIND_UNSIGNED] &&
           number_at(match, found.word + 1) == UINT64_C(8) * wanted->size;
}

static int match_part(struct match *match, const struct snapbus_layout *wanted, struct found found);

static int match_array(struct match *match, const struct snapbus_layout *wanted, struct found found)
{
    if (found.lengths == found.end || number_at(match, found.lengths + 1) != wanted->count)
        return fail_type(found);
    found.lengths = skip_past(match, found.lengths, ']');
    int r = match_part(match, wanted->child, found);
    struct sb_step_to_part *step = step_of(match, wanted);
    step->element_size = (uint32_t)SB_MAX(measure(match, found).size, 1U);
    step->is_tail = !wanted->count && !match->has_spans;
    step->is_same = step_of(match, wanted->child)->is_same &&
                    (wanted->count || wanted->has_spans == match->has_spans);
    return r;
}

static const struct snapbus_layout *find_field(const struct snapbus_layout *record,
                                               const struct fields *fields)
{
    const struct snapbus_layout *field = record->child;
    while (field && !is_word(fields->name, fields->name_end, field->name))
        field = field->next;
    return field;
}

static int fail_in(struct match *match, const struct snapbus_layout *field, int result)
{
    sb_path_prepend(&match->path, field->name, 0);
    return result;
}

/* Returns how many fields the found record has. */
static int match_fields(struct match *match, const struct snapbus_layout *wanted,
                        struct found found)
{
    for (const struct snapbus_layout *field = wanted->child; field; field = field->next)
        step_of(match, field)->offset = UINT32_MAX;
    int count = 0;
    for (struct fields fields = {found.body, {0, 1}}; next_field(match, &fields, 0); count++) {
        const struct snapbus_layout *field = find_field(wanted, &fields);
        if (!field)
            continue;
        step_of(match, field)->offset = (uint32_t)SB_MIN(fields.offset, UINT32_MAX - 1);
        if (match_part(match, field, fields.type) < 0)
            return fail_in(match, field, -EPROTOTYPE);
    }
    for (const struct snapbus_layout *field = wanted->child; field; field = field->next)
        if (step_of(match, field)->offset == UINT32_MAX)
            return fail_in(match, field, sb_fail_constant(EPROTOTYPE, "is missing"));
    return count;
}

static bool are_fields_in_place(const struct match *match, const struct snapbus_layout *record)
{
    for (const struct snapbus_layout *field = record->child; field; field = field->next)
        if (!step_of(match, field)->is_same || step_of(match, field)->offset != field->offset)
            return false;
    return true;
}

static int match_record(struct match *match, const struct snapbus_layout *wanted,
                        struct found found)
{
    if (peek(match, found.body) != '{' || found.lengths != found.end)
        return fail_type(found);
    if (wanted->type_name && found.word != found.body &&
        !is_word(found.word, found.body, wanted->type_name))
        return sb_fail(EPROTOTYPE, "is a record named %.*s, not %.80s",
                       (int)SB_MIN(found.body - found.word, 80), found.word, wanted->type_name);
    int count = match_fields(match, wanted, found);
    if (count < 0)
        return count;
    step_of(match, wanted)->is_same =
        (uint32_t)count == wanted->count && are_fields_in_place(match, wanted);
    return 0;
}

static int match_part(struct match *match, const struct snapbus_layout *wanted, struct found found)
{
    if (wanted->kind == SNAPBUS_KIND_RECORD)
        return match_record(match, wanted, found);
    if (wanted->kind == SNAPBUS_KIND_ARRAY)
        return match_array(match, wanted, found);
    if (!is_scalar(match, wanted, found))
        return fail_type(found);
    step_of(match, wanted)->is_same = true;
    step_of(match, wanted)->element_size = 1;
    step_of(match, wanted)->is_tail = !wanted->size && !match->has_spans;
    return wanted->enumerators ? match_enum(match, wanted, found) : 0;
}

int sb_plan_match(struct sb_plan *plan, const char *found, size_t size, uint32_t *most)
{
    struct match match = {plan, found + size, sb_type_variation(found, size) == SB_HAS_SPANS};
    const struct snapbus_layout *root = plan->type->layout;
    if (match_part(&match, root, scan(&match, found, 0)) < 0)
        return sb_path_fail(&match.path, -EPROTOTYPE);
    *most = SB_CONVERTS;
    if (step_of(&match, root)->is_same)
        *most = UINT32_MAX;
    else if (root->size && root->kind == SNAPBUS_KIND_RECORD && are_fields_in_place(&match, root))
        *most = root->size;
    return 0;
}

int sb_plan_make(struct sb_plan *plan, const char *found, size_t size, uint32_t *most)
{
    if (plan->steps)
        return sb_plan_match(plan, found, size, most);
    *most = UINT32_MAX;
    if (!is_word(found, found + size, plan->type->text))
        return sb_fail(EPROTOTYPE, "the type is %.*s, not %.100s", (int)SB_MIN(size, 100U), found,
                       plan->type->text);
    return 0;
}

void sb_explain_type(const struct sb_plan *plan, const char *key, const char *found, size_t size)
{
    if (plan->steps)
        sb_error_format(0, "'%s' has a type that does not fit: %s", key, snapbus_error());
    else
        sb_error_format(0, "'%s' has the type %.*s, not %.100s", key, (int)SB_MIN(size, 100U),
                        found, plan->type->text);
}

int sb_plan_init(struct sb_plan *plan, const snapbus_type *type)
{
    *plan = (struct sb_plan){type};
    if (!type || !sb_type_is_open(type->text))
        return 0;
    plan->steps = calloc(type->node_count, sizeof *plan->steps);
    return plan->steps ? 0 : sb_fail_memory();
}

void sb_plan_deinit(struct sb_plan *plan)
{
    free(plan->steps);
    plan->steps = NULL;
}
