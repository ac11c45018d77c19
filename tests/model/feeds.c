/* Feeds start, stall and are lapped while keys come, go, grow and change type. What each is given
 * is compared with every state that the bus has had. */
#include "support/suite.h"

SUITE(feeds);

enum {
    FOLDERS = 4,
    IN_FOLDER = 16,
    KEYS = FOLDERS * IN_FOLDER,
    FOLLOWERS = 8,
    GENERATIONS = 12000
};
enum { LARGEST = 3000, FIXED = 40, TYPES = 3 };

/* The last folder's keys are quiet. */
#define BUSY_KEYS (KEYS - IN_FOLDER)

struct value {
    uint64_t seed;
    uint32_t version; /* 0 if the key is absent */
    uint16_t size;
    uint8_t type;
};

static struct value states[GENERATIONS][KEYS];
static uint64_t generation;
static uint64_t random_state;
static snapbus_writer *writer;
static snapbus_reader *reader;
static snapbus_key *handles[KEYS];
static char types[TYPES][400] = {"bytes", "u64[5]"};
static pid_t server;

static struct follower {
    snapbus_feed *feed;
    uint64_t mask; /* of its keys */
    struct value keys[KEYS];
    bool has_place;     /* one that starts from the oldest commit has none until its first event */
    uint64_t accounted; /* every change up to this generation was given, or lies in a gap */
    uint64_t owed;      /* the keys of that generation's commit that are still to come */
    bool may_guess;     /* it has been without a connection since it was last at the log's end */
    uint64_t stall_until;
} followers[FOLLOWERS];

static struct {
    uint64_t puts, gaps, lost_values, retypes, quiet_laps;
} seen;

static uint32_t pick(uint32_t limit)
{
    return random_below(&random_state, limit);
}

static const char *name_of(int key)
{
    return text("%c/%c", 'a' + key / IN_FOLDER, 'a' + key % IN_FOLDER);
}

static int key_named(const char *name)
{
    return (name[0] - 'a') * IN_FOLDER + name[2] - 'a';
}

/* The keys that commits from one generation to another have changed. */
static uint64_t changed_in(uint64_t first, uint64_t last)
{
    uint64_t keys = 0;
    for (uint64_t at = first; at <= last; at++)
        for (int key = 0; key < KEYS; key++)
            keys |= (uint64_t)(states[at][key].version != states[at - 1][key].version) << key;
    return keys;
}

/* Returns the slot. */
static snapbus_slot *choose_value(int key, bool is_large)
{
    struct value *value = &states[generation + 1][key];
    if (!value->version || !pick(30))
        value->type = (uint8_t)pick(TYPES);
    value->size = value->type ? FIXED : 8 + pick(is_large || !pick(6) ? LARGEST - 8 : 60);
    value->seed = random_next(&random_state);
    value->version = UINT32_MAX;
    return DECLARE(writer, name_of(key), types[value->type]);
}

static void change_key(int key, bool is_alone, bool deletes, bool is_large)
{
    struct value *value = &states[generation + 1][key];
    if (deletes && value->version) {
        OK(snapbus_delete(writer, name_of(key)));
        *value = (struct value){0};
        return;
    }
    char bytes[LARGEST];
    snapbus_slot *slot = choose_value(key, is_large);
    payload_fill(bytes, value->size, value->seed);
    OK(is_alone ? snapbus_publish(slot, bytes, value->size)
                : snapbus_stage(slot, bytes, value->size));
    release(slot);
}

/* The bus itself says which versions the keys have got: tests/model/model.c checks those. */
static void end_commit(void)
{
    OK(snapbus_commit(writer));
    OK(snapbus_flush(writer, 0, NULL));
    generation++;
    for (int key = 0; key < KEYS; key++) {
        struct value *value = &states[generation][key];
        struct snapbus_info info;
        if (value->version != UINT32_MAX)
            continue;
        EQ(read_seed(handles[key], &info), value->seed);
        EQ(info.generation, generation);
        value->version = (uint32_t)info.version;
    }
}

static void commit(void)
{
    memcpy(states[generation + 1], states[generation], sizeof *states);
    uint32_t kind = pick(200);
    int first = (int)pick(pick(300) ? BUSY_KEYS : KEYS);
    int count = kind < 140 ? 1 : 2 + (int)pick(4);
    if (kind >= 197) {
        first = 0;
        count = BUSY_KEYS;
    }
    for (int key = first; key < first + count && (key == first || key < BUSY_KEYS); key++)
        change_key(key, count == 1, kind == 199 || !pick(12), kind == 198);
    end_commit();
}

static void set_place(struct follower *follower, uint64_t at)
{
    memcpy(follower->keys, states[at], sizeof *states);
    follower->has_place = true;
    follower->accounted = at;
}

static void start_follower(struct follower *follower)
{
    static const struct {
        const char *pattern;
        uint64_t mask;
    } choices[] = {
        {"*", UINT64_MAX}, {"b/*", 0xffff0000}, {"a/c", 4}, {"d/*", UINT64_C(0xffff) << 48}};
    uint32_t choice = pick(SB_COUNT(choices));
    uint32_t from = pick(SNAPBUS_FROM_OLDEST + 1);
    uint64_t at = generation;
    if (from == SNAPBUS_FROM_GENERATION)
        at -= pick((uint32_t)SB_MIN(generation + 1, 100U));
    release(follower->feed);
    *follower = (struct follower){.mask = choices[choice].mask,
                                  .may_guess = from >= SNAPBUS_FROM_GENERATION};
    follower->feed = FEED(reader, choices[choice].pattern, pick(2) ? SNAPBUS_POLLABLE : 0, from,
                          .generation = from == SNAPBUS_FROM_GENERATION ? at : 0);
    if (from != SNAPBUS_FROM_OLDEST)
        set_place(follower, at);
}

/* Nothing of the follower's keys lies between what it has had and this generation. */
static void pass_to(struct follower *follower, uint64_t next)
{
    if (!follower->has_place)
        set_place(follower, next - 1);
    EQ(follower->owed, 0);
    CHECK(next > follower->accounted);
    EQ(changed_in(follower->accounted + 1, next - 1) & follower->mask, 0);
}

static void take_gap(struct follower *follower, const struct snapbus_event *event)
{
    pass_to(follower, event->gap_start);
    CHECK(follower->may_guess ||
          (changed_in(event->gap_start, event->generation) & follower->mask));
    follower->accounted = event->generation;
    seen.gaps++;
}

static void take_change(struct follower *follower, const struct snapbus_event *event)
{
    int key = key_named(event->key);
    const struct value *expected = &states[event->generation][key];
    struct value *own = &follower->keys[key];
    CHECK(follower->mask >> key & 1);
    if (event->kind == SNAPBUS_EVENT_DELETE) {
        CHECK(own->version);
        TEXT_EQ(event->type, types[own->type]);
        *own = (struct value){0};
        return;
    }
    EQ(event->info.version, expected->version);
    CHECK(event->info.version > own->version);
    TEXT_EQ(event->type, types[expected->type]);
    EQ(event->info.size, expected->size);
    bool is_retyped = own->version && own->type != expected->type;
    EQ(!!(event->flags & SNAPBUS_RETYPED), is_retyped);
    *own = *expected;
    if (event->kind == SNAPBUS_EVENT_PUT)
        EQ(payload_check(event->value, event->info.size), expected->seed);
    seen.puts++;
    seen.retypes += is_retyped;
    seen.lost_values += event->kind == SNAPBUS_EVENT_GAP;
}

static void take_event(struct follower *follower, const struct snapbus_event *event)
{
    if (!(event->flags & SNAPBUS_OF_STATE)) {
        if (event->generation != follower->accounted || !follower->has_place) {
            pass_to(follower, event->generation);
            follower->accounted = event->generation;
            follower->owed = changed_in(event->generation, event->generation) & follower->mask;
        }
        CHECK(follower->owed >> key_named(event->key) & 1);
        follower->owed ^= UINT64_C(1) << key_named(event->key);
    }
    if (event->key)
        take_change(follower, event);
    else if (event->kind == SNAPBUS_EVENT_GAP)
        take_gap(follower, event);
    else
        memset(follower->keys, 0, sizeof follower->keys);
    EQ(event->generation, follower->accounted);
}

static void check_whole(const struct follower *follower, uint64_t at)
{
    EQ(follower->owed, 0);
    for (int key = 0; key < KEYS; key++) {
        if (!(follower->mask >> key & 1))
            continue;
        EQ(follower->keys[key].version, states[at][key].version);
        EQ(follower->keys[key].seed, states[at][key].seed);
    }
}

static void reach_end(struct follower *follower)
{
    seen.quiet_laps += follower->has_place && generation - follower->accounted > 500;
    pass_to(follower, generation + 1);
    follower->accounted = generation;
    check_whole(follower, generation);
    follower->may_guess = !snapbus_feed_connected(follower->feed);
}

static void advance(struct follower *follower)
{
    if (!follower->feed || !pick(150))
        start_follower(follower);
    if (!pick(60))
        follower->stall_until = generation + pick(900);
    for (uint32_t left = pick(2) ? pick(8) : 300; left && generation >= follower->stall_until;
         left--) {
        const struct snapbus_event *event;
        if (!OK(snapbus_feed_next(follower->feed, &event, 0))) {
            reach_end(follower);
            return;
        }
        take_event(follower, event);
        if (event->flags & SNAPBUS_ENDS_COMMIT)
            check_whole(follower, event->generation);
    }
}

static void resize(void)
{
    resize_bus(server, text("max-slots = %u\nlog-size = %uK\nsize = %" PRIu64 "K\n",
                            KEYS + KEYS * pick(2), 4U << pick(5), 8192 + 64 * generation));
}

static void change_writer(void)
{
    if (!server) {
        release(writer);
        writer = OWN();
    } else if (pick(2)) {
        crash(server);
        server = DAEMON("--config", scratch_file("conf"));
    } else {
        resize();
    }
    for (int i = 0; i < FOLLOWERS; i++)
        followers[i].may_guess = true;
}

static void run(uint64_t seed, uint64_t commits)
{
    random_state = seed;
    snprintf(types[2], sizeof types[2], "{a%0380d:u64[5]}", 0);
    reader = READER(SNAPBUS_FOLLOW);
    for (int key = 0; key < KEYS; key++)
        handles[key] = open_key(reader, name_of(key));
    while (generation < commits) {
        commit();
        advance(&followers[pick(FOLLOWERS)]);
        if (!pick(server ? 300 : 2000))
            change_writer();
    }
    CHECK(seen.puts > commits / 4);
    CHECK(seen.gaps > 5);
    CHECK(seen.lost_values);
    CHECK(seen.retypes);
    /* A feed that loses its connection this often may never sleep through a lap. */
    CHECK(seen.quiet_laps || server);
}

Test(feeds, feeds_agree_with_the_model_on_a_log_that_many_commits_outgrow)
{
    writer = OWN(.size = 8 << 20, .max_slots = 2 * KEYS, .log_size = 4 << 10);
    run(1, GENERATIONS - 1);
}

Test(feeds, feeds_agree_with_the_model_on_a_log_that_holds_large_values)
{
    writer = OWN(.size = 8 << 20, .max_slots = 2 * KEYS, .log_size = 64 << 10);
    run(2, GENERATIONS - 1);
}

Test(feeds, feeds_agree_with_the_model_through_crashes_and_resizes_of_the_daemon)
{
    server = DAEMON("--config", configure("log-size = 16K\n"));
    writer = CONNECT();
    run(3, GENERATIONS / 2);
}
