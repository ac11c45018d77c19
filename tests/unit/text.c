/* Patterns, units and escapes. */
#include "base/names.h"
#include "cli/escape.h"
#include "cli/units.h"
#include "support/suite.h"
#include "wake/waker.h"

SUITE(text);

static void random_text(uint64_t *random, char *out, bool pattern)
{
    for (uint32_t size = random_below(random, 4) + 1; size--;)
        *out++ = (char)('a' + random_below(random, 2));
    if (pattern && random_below(random, 2))
        out[-1] = '*';
    *out = '\0';
}

static bool matches_plainly(const char *pattern, const char *key)
{
    size_t size = strlen(pattern);
    if (pattern[size - 1] == '*')
        return strncmp(pattern, key, size - 1) == 0;
    return strcmp(pattern, key) == 0;
}

Test(text, filters_and_the_table_of_watches_agree_with_plain_matching)
{
    enum { PATTERNS = 6 };
    uint64_t random = 3;
    struct sb_waker waker = {.serial = 0};
    for (int round = 0; round < 20000; round++) {
        char texts[PATTERNS + 1][8];
        const char *patterns[PATTERNS];
        struct sb_listener listeners[PATTERNS];
        const char *key = texts[PATTERNS];
        uint32_t matches = 0;
        random_text(&random, texts[PATTERNS], false);
        for (int i = 0; i < PATTERNS; i++) {
            struct sb_pattern parsed;
            random_text(&random, texts[i], true);
            patterns[i] = texts[i];
            OK(sb_pattern_parse(texts[i], &parsed));
            OK(sb_waker_add(&waker.rows, &listeners[i], parsed, NULL, true));
            matches += matches_plainly(texts[i], key);
        }
        struct sb_filter filter;
        OK(sb_filter_init(&filter, patterns, PATTERNS));
        EQ(sb_filter_covers(&filter, sb_pattern_of_key(key, strlen(key))), matches > 0);
        sb_filter_deinit(&filter);
        EQ(sb_waker_count_viewers(&waker, sb_pattern_of_key(key, strlen(key))), matches);
        for (int i = 0; i < PATTERNS; i++)
            sb_waker_remove(&waker, &listeners[i]);
        sb_waker_publish(&waker);
    }
}

struct item {
    struct sb_pattern pattern;
    char text[8];
    struct sb_branch *branch; /* NULL while it is in the tree */
    int visits;
};

static bool count_visit(void *context, struct sb_pattern *leaf)
{
    (void)context;
    ((struct item *)leaf)->visits++;
    return false;
}

Test(text, a_tree_finds_what_covers_a_pattern_and_what_that_covers)
{
    static struct item items[24];
    static struct sb_branch branches[SB_COUNT(items)];
    struct sb_tree tree = {.spare = NULL};
    uint64_t random = 5;
    for (size_t i = 0; i < SB_COUNT(items); i++)
        items[i].branch = &branches[i];
    for (int step = 0; step < 50000; step++) {
        struct item *chosen = &items[random_below(&random, SB_COUNT(items))];
        if (!chosen->branch)
            chosen->branch = sb_tree_remove(&tree, &chosen->pattern);
        random_text(&random, chosen->text, true);
        OK(sb_pattern_parse(chosen->text, &chosen->pattern));
        sb_tree_visit_covering(&tree, chosen->pattern, count_visit, NULL);
        sb_tree_visit_covered(&tree, chosen->pattern, count_visit, NULL);
        for (struct item *each = items; each < items + SB_COUNT(items); each++) {
            int wanted = 0;
            if (!each->branch)
                wanted = sb_pattern_covers(each->pattern, chosen->pattern) +
                         sb_pattern_covers(chosen->pattern, each->pattern);
            EQ(each->visits, wanted);
            EQ(sb_tree_find(&tree, chosen->pattern) == &each->pattern, wanted == 2);
            each->visits = 0;
        }
        bool fills = step / 500 % 2;
        if (fills && !sb_tree_find(&tree, chosen->pattern)) {
            sb_tree_insert(&tree, &chosen->pattern, chosen->branch);
            chosen->branch = NULL;
        }
    }
}

Test(text, only_well_formed_utf8_is_valid)
{
    const char *const bad[] = {"\x80", "\xc0\xaf", "\xe2\x82", "\xed\xa0\x80", "\xf4\x90\x80\x80"};
    for (size_t i = 0; i < SB_COUNT(bad); i++)
        CHECK(!sb_utf8_valid(bad[i], strlen(bad[i])));
    CHECK(sb_utf8_valid("aé€😀", strlen("aé€😀")));
}

Test(text, sizes_and_durations_take_units)
{
    uint64_t bytes;
    int64_t ns;
    CHECK(sb_parse_size("1.5GiB", &bytes) == 0);
    EQ(bytes, UINT64_C(3) << 29);
    EQ(sb_parse_size("64k", &bytes), 0);
    EQ(bytes, 65536);
    CHECK(sb_parse_duration("2.5", &ns) == 0);
    EQ(ns, 2500 * SB_MILLISECOND);
    EQ(sb_parse_duration("20us", &ns), 0);
    EQ(ns, 20000);
    for (const char **bad = (const char *[]){"", "-1", "1x", "nan", "1e99", NULL}; *bad; bad++) {
        EQ(sb_parse_size(*bad, &bytes), -EINVAL);
        EQ(sb_parse_duration(*bad, &ns), -EINVAL);
    }
}

Test(text, nothing_that_steers_a_terminal_survives_escaping)
{
    char escaped[128] = "";
    const char raw[] = "é\x1b[2J\r\xc2\x9b\xff\0";
    FILE *out = fmemopen(escaped, sizeof escaped, "w");
    sb_escape(out, raw, sizeof raw - 1);
    fclose(out);
    TEXT_EQ(escaped, "é\\x1b[2J\\r\\u009b\\xff\\x00");
}
