#include "support/ledger.h"

enum { GROUP_MASK = 0xfff, LARGEST = 2000 };

static void stage_group(struct ledger *ledger, uint32_t group)
{
    bool churn = ledger->flags & LEDGER_CHURN;
    bool delete = churn && !random_below(&ledger->random, 4);
    uint64_t seed = delete ? 0 : (random_next(&ledger->random) & ~(uint64_t)GROUP_MASK) | group;
    for (int i = 0; i < LEDGER_WIDTH; i++) {
        uint32_t most = random_below(&ledger->random, 8) ? 100 : LARGEST;
        if (delete)
            OK(snapbus_delete(ledger->writer, text("%s%u/%d", ledger->prefix, group, i)));
        else
            OK(stage_payload(ledger->slots[group][i],
                             churn ? 16 + random_below(&ledger->random, most) : 64, seed));
    }
    ledger->sum += seed - ledger->seeds[group];
    ledger->seeds[group] = seed;
}

static int commit(struct ledger *ledger)
{
    OK(stage_payload(ledger->total, 16, ledger->sum));
    return snapbus_commit(ledger->writer);
}

int ledger_init(struct ledger *ledger, snapbus_writer *writer, const char *prefix, uint32_t groups,
                uint32_t flags)
{
    ledger->writer = writer;
    ledger->groups = groups;
    ledger->flags = flags;
    ledger->random = (uint64_t)getpid();
    snprintf(ledger->prefix, sizeof ledger->prefix, "%s", prefix);
    prefix = ledger->prefix;
    ledger->total = DECLARE(writer, text("%stotal", prefix), "bytes");
    OK(snapbus_claim(writer, text("%s*", prefix), SNAPBUS_TAKE_OVER));
    for (uint32_t group = 0; group < groups; group++) {
        for (int i = 0; i < LEDGER_WIDTH; i++)
            ledger->slots[group][i] = DECLARE(writer, text("%s%u/%d", prefix, group, i), "bytes");
        stage_group(ledger, group);
    }
    return commit(ledger);
}

int ledger_step(struct ledger *ledger)
{
    uint32_t group = ledger->groups;
    for (int i = 0; i < 4; i++)
        group = random_below(&ledger->random, group) + 1;
    stage_group(ledger, group - 1);
    return commit(ledger);
}

static bool is_total(const struct snapbus_item *item)
{
    return item->key[strlen(item->key) - 1] == 'l';
}

static void check_change(struct audit *audit, const struct snapbus_item *item)
{
    if (item->info.flags & SNAPBUS_DELETED)
        return;
    uint64_t group = payload_check(item->value, item->info.size) & GROUP_MASK;
    if (is_total(item))
        return;
    uint64_t *version = &audit->versions[group][item->key[strlen(item->key) - 1] - '0'];
    CHECK(item->info.version > *version);
    *version = item->info.version;
}

int audit_step(struct audit *audit)
{
    snapbus_snapshot *snapshot = audit->snapshot;
    int changes = OK(snapbus_snapshot_refresh(snapshot));
    for (int i = 0; i < changes; i++)
        check_change(audit, snapbus_snapshot_change(snapshot, (size_t)i));

    uint64_t seeds[LEDGER_GROUPS_MAX];
    uint8_t members[LEDGER_GROUPS_MAX] = {0};
    uint64_t sum = 0;
    const struct snapbus_item *total = NULL;
    const struct snapbus_item *item;
    for (size_t i = 0; (item = snapbus_snapshot_item(snapshot, i)); i++) {
        uint64_t seed = payload_seed(item->value);
        uint64_t group = seed & GROUP_MASK;
        if (item->info.size == 16 && is_total(item))
            total = item;
        else if (members[group]++)
            CHECK(seeds[group] == seed);
        else
            sum += seeds[group] = seed;
    }
    for (size_t group = 0; group < LEDGER_GROUPS_MAX; group++)
        CHECK(members[group] % LEDGER_WIDTH == 0);
    CHECK(!total || payload_seed(total->value) == sum);
    return changes;
}
