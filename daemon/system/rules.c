#include "system/rules.h"

#include <stdlib.h>

static bool is_wider(const struct rule *a, const struct rule *b)
{
    return a->size != b->size ? a->size < b->size : a->is_prefix;
}

int rules_add(struct rules *rules, const char *pattern, struct rule **rule)
{
    struct sb_pattern parsed;
    int r = sb_pattern_parse(pattern, &parsed);
    if (r < 0)
        return r;
    size_t place = rules_count(rules);
    if (place == RULES_MAX)
        return sb_fail(EINVAL, "there are over %d rules", RULES_MAX);
    for (size_t i = 0; i < place; i++)
        if (strcmp(rules_at(rules, i)->text, pattern) == 0)
            return sb_fail(EINVAL, "there are two sections [keys %s]", pattern);
    struct rule made = {.size = parsed.size, .is_prefix = parsed.prefix, .writers_group = UNSET};
    stpcpy(made.text, pattern);
    if (!sb_buffer_extend(&rules->list, sizeof made))
        return -ENOMEM;
    for (; place && is_wider(&made, rules_at(rules, place - 1)); place--)
        *rules_at(rules, place) = *rules_at(rules, place - 1);
    *rule = rules_at(rules, place);
    **rule = made;
    return 0;
}

static bool is_same(const struct rule *a, const struct rule *b)
{
    return strcmp(a->text, b->text) == 0 && a->writers_group == b->writers_group &&
           strcmp(a->type ? a->type : "", b->type ? b->type : "") == 0 && a->depth == b->depth &&
           a->max_age_ns == b->max_age_ns && a->ttl_ns == b->ttl_ns;
}

bool rules_are_equal(const struct rules *a, const struct rules *b)
{
    if (rules_count(a) != rules_count(b))
        return false;
    for (size_t i = 0; i < rules_count(a); i++)
        if (!is_same(rules_at(a, i), rules_at(b, i)))
            return false;
    return true;
}

void rules_deinit(struct rules *rules)
{
    for (size_t i = 0; i < rules_count(rules); i++)
        free(rules_at(rules, i)->type);
    sb_buffer_free(&rules->list);
}

struct ruling rules_apply(const struct rules *rules, struct sb_pattern pattern)
{
    struct ruling ruling = {0};
    for (size_t i = 0; i < rules_count(rules); i++) {
        const struct rule *rule = rules_at(rules, i);
        if (!sb_pattern_covers(rule_pattern(rule), pattern))
            continue;
        if (rule->writers_group != UNSET)
            ruling.of_group = rule;
        if (rule->type)
            ruling.of_type = rule;
        if (rule->depth)
            ruling.options.depth = (uint32_t)rule->depth;
        if (rule->max_age_ns)
            ruling.options.max_age_ns = rule->max_age_ns;
        if (rule->ttl_ns)
            ruling.options.ttl_ns = rule->ttl_ns;
    }
    return ruling;
}
