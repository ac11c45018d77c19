/* The log by itself: a writer that appends in both ways and wraps, and a reader that follows it,
 * is lapped, and finds a new place by the marks, by seeking, or at the present. */
#include "owner/commit.h"
#include "scenario.h"

enum { COMMITS = 12, MOST_WORDS = 20, HEAD_WORDS = SB_ONE_PUT_HEADS / 8 };

static struct sb_header header;
static _Alignas(SB_LINE) char bytes[SMALL_LOG];
static struct sb_store store;
static struct sb_region *const region = &store.region;

/* For each generation, what the writer has put in the log and where. */
static struct {
    uint64_t position;
    uint32_t size;
    uint64_t words[HEAD_WORDS + MOST_WORDS];
} commits[2 * COMMITS + 2];

/* The words of a value are zeros, or spell a generation of the next lap. */
static void append(void)
{
    uint64_t generation = ++store.generation;
    uint32_t value_size = 8 * (weak_random(2) ? 2 : 1 + weak_random(MOST_WORDS));
    uint32_t size = (uint32_t)SB_ONE_PUT_HEADS + value_size;
    struct sb_commit_head head = {generation, size, .time_ns = (int64_t)generation};
    struct sb_change_head change = {SB_CHANGE_HAS_VALUE, value_size, generation, head.time_ns};
    uint64_t *words = commits[generation].words;
    memcpy(words, &head, sizeof head);
    memcpy(words + sizeof head / 8, &change, sizeof change);
    uint64_t filling = weak_random(2) ? 0 : generation + 1 + weak_random(COMMITS);
    for (unsigned i = HEAD_WORDS; i < size / 8; i++)
        words[i] = filling;
    commits[generation].size = size;
    commits[generation + 1].position = store.log.end + sb_log_span(size);

    if (weak_random(2) && sb_log_takes_put(&store.log, value_size)) {
        sb_log_put(&store.log, region, head, change, words + HEAD_WORDS);
    } else {
        sb_log_begin(&store.log, region, size);
        sb_log_add(&store.log, region, words + sizeof head / 8, size - sizeof head);
        sb_log_finish(&store.log, region,
                      (struct sb_commit_head){generation, .time_ns = head.time_ns});
    }
    sb_commit_show(&store, generation);
}

static void append_all(void)
{
    for (int i = 0; i < COMMITS; i++)
        append();
}

static void set_up_log(void)
{
    prepare_process();
    memset(&header, 0, sizeof header);
    memset(bytes, 0, sizeof bytes);
    memset(commits, 0, sizeof commits);
    *region = (struct sb_region){.header = &header, .log = bytes, .log_size = sizeof bytes};
    store.generation = 0;
    sb_log_reset(&store.log, region);
    commits[1].position = store.log.end;
    sb_commit_show(&store, 0);
    append_all();
    weak_share(&header, offsetof(struct sb_header, backed), 8);
    weak_share(bytes, sizeof bytes, 8);
}

/* Takes the commit after a place, if it is there. Returns false if the reader was lapped. */
static bool follow(struct sb_log_place *place)
{
    uint64_t shown = weak_random(2) ? sb_region_generation(region) : 0;
    uint64_t words[SMALL_LOG / 4 / 8];
    uint64_t generation = sb_log_generation_at(region, place->position);
    uint32_t size = generation ? sb_log_size_at(region, place->position) : 0;
    sb_log_copy(region, place->position, words, size);
    if (!sb_log_holds(region, place->position))
        return false;
    if (!generation) {
        CHECK(shown <= place->generation);
        return true;
    }
    EQ(generation, place->generation + 1);
    EQ(size, commits[generation].size);
    CHECK(memcmp(words, commits[generation].words, size) == 0);
    *place = (struct sb_log_place){place->position + sb_log_span(size), generation};
    return true;
}

/* The present may start among commits that its reader has had, but never beyond the next. */
static struct sb_log_place find_present(void)
{
    struct sb_log_place present = sb_log_present(region);
    uint64_t next = commits[present.generation + 1].position;
    CHECK(present.position <= next);
    return (struct sb_log_place){next, present.generation};
}

static struct sb_log_place find_place(void)
{
    struct sb_log_place present = find_present();
    struct sb_log_place place;
    bool is_found;
    if (weak_random(2)) {
        uint64_t generation = present.generation - 1 - weak_random(COMMITS);
        is_found = sb_log_seek(region, generation, &place);
        CHECK(!is_found || place.generation == generation);
    } else {
        is_found = sb_log_find_mark(region, weak_random(2) ? 0 : present.position, &place);
    }
    if (!is_found)
        return present;
    CHECK(place.generation <= store.generation);
    EQ(place.position, commits[place.generation + 1].position);
    return place;
}

static void read_log(void)
{
    struct sb_log_place place = find_present();
    for (int i = 0; i < 16; i++)
        if (!weak_random(3) || !follow(&place))
            place = weak_random(2) ? find_place() : find_present();
}

const struct scenario log_scenario = {"log", set_up_log, {append_all, read_log}};
