/* Rules for keys, from the sections [keys PATTERN] of the settings.
 *
 * Each setting of a key comes from the rule with the longest pattern that matches and has that
 * setting. So a narrower rule adds to a wider one, and cannot lift its group by leaving that out.
 */
#pragma once

#include "base/buffer.h"
#include "base/names.h"

#define UNSET UINT64_MAX

enum { RULES_MAX = 1024 };

struct rule {
    char text[SNAPBUS_KEY_MAX + 2]; /* of its pattern */
    uint32_t size;                  /* of that text, without a star */
    bool is_prefix;

    /* Each is 0 or NULL if the rule leaves it out, but the group is then UNSET. */
    uint64_t writers_group;
    char *type;
    uint64_t depth;
    int64_t max_age_ns;
    int64_t ttl_ns;
};

/* All zero is none. */
struct rules {
    struct sb_buffer list; /* of struct rule, the widest first */
};

static inline size_t rules_count(const struct rules *rules)
{
    return SB_LENGTH(struct rule, &rules->list);
}

static inline struct rule *rules_at(const struct rules *rules, size_t index)
{
    return &SB_ARRAY(struct rule, &rules->list)[index];
}

static inline struct sb_pattern rule_pattern(const struct rule *rule)
{
    return (struct sb_pattern){rule->text, rule->size, rule->is_prefix};
}

/* Gives a rule that has no setting yet, which stays in place until the next one is added. */
int rules_add(struct rules *rules, const char *pattern, struct rule **rule);
bool rules_are_equal(const struct rules *a, const struct rules *b);
void rules_deinit(struct rules *rules);

/* What holds for all the keys that match a pattern, unless a narrower rule says otherwise. */
struct ruling {
    const struct rule *of_group; /* these two are NULL if no rule has that setting */
    const struct rule *of_type;
    struct snapbus_slot_options options;
};

struct ruling rules_apply(const struct rules *rules, struct sb_pattern pattern);
