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

static struct audited_key *audited_key_of(struct feed_audit *audit, const char *key)
{
    const char *last = strrchr(key, '/');
    if (strcmp(last, "/total") == 0)
        return &audit->total;
    return &audit->keys[strtol(strchr(key, '/') + 1, NULL, 10)][last[1] - '0'];
}

static void audit_event(struct feed_audit *audit, const struct snapbus_event *event)
{
    struct audited_key *key = audited_key_of(audit, event->key);
    bool existed = key->seed || key->is_lost;
    key->seed = event->value ? payload_check(event->value, event->info.size) : 0;
    key->is_lost = event->kind == SNAPBUS_EVENT_GAP;
    if (event->kind == SNAPBUS_EVENT_DELETE) {
        CHECK(existed);
        return;
    }
    CHECK(event->info.version > key->version);
    CHECK(event->info.version == key->version + 1 || !existed || (event->flags & SNAPBUS_OF_STATE));
    key->version = event->info.version;
}

static void check_ledger(const struct feed_audit *audit, uint32_t groups)
{
    uint64_t sum = 0;
    for (uint32_t group = 0; group < groups; group++) {
        const struct audited_key *keys = audit->keys[group];
        for (int i = 0; i < LEDGER_WIDTH; i++)
            if (keys[i].is_lost)
                return;
        for (int i = 1; i < LEDGER_WIDTH; i++)
            EQ(keys[i].seed, keys[0].seed);
        sum += keys[0].seed;
    }
    CHECK(audit->total.is_lost || audit->total.seed == sum);
}

void feed_audit_step(struct feed_audit *audit, uint32_t groups)
{
    const struct snapbus_event *event;
    do {
        EQ(snapbus_feed_next(audit->feed, &event, PATIENCE_NS), 1);
        if (event->key)
            audit_event(audit, event);
    } while (!(event->flags & SNAPBUS_ENDS_COMMIT));
    CHECK(event->generation > audit->generation || !audit->generation);
    audit->generation = event->generation;
    check_ledger(audit, groups);
}
