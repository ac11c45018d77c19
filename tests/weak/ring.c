/* A producer and the daemon on a ring that fills up: each falls asleep while the other works. */
#include <pthread.h>

#include "producers/connections.h"
#include "producers/syncs.h"
#include "producers/turns.h"
#include "reader/reader.h"
#include "scenario.h"

enum { RING_SIZE = 4096 };

static snapbus_writer *owner;
static struct claims claims;
static struct producers all;
static snapbus_writer *producer;
static snapbus_slot *slot;
static snapbus_slot *filler;
static snapbus_reader *reader;
static snapbus_key *key;
static uint64_t value;

static void *connect_to_daemon(void *unused)
{
    OK(snapbus_writer_connect("rings", OPTIONS(connect, .ring_size = RING_SIZE), &producer));
    return unused;
}

static void open_once(void)
{
    if (owner)
        return;
    owner = open_small_bus("rings");
    claims_init(&claims, owner);
    static const struct rules no_rules;
    OK(connections_init(&all, &claims, UNSET, &no_rules));
    pthread_t thread;
    EQ(pthread_create(&thread, NULL, connect_to_daemon, NULL), 0);
    while (!all.first || !all.first->intake.ring)
        sb_host_dispatch(owner->host);
    EQ(pthread_join(thread, NULL), 0);
    OK(snapbus_declare(producer, "k", "u64", OPTIONS(slot, .depth = 2), &slot));
    OK(snapbus_declare(producer, "filler", "bytes", OPTIONS(slot, .depth = 2), &filler));
    OK(snapbus_reader_open("rings", NULL, &reader));
    OK(snapbus_key_open(reader, "k", NULL, &key));
    OK(snapbus_publish(slot, &value, sizeof value));
    turns_take(&all);
}

static void set_up_rings(void)
{
    open_once();
    const struct sb_channel *channel = &producer->producer->session.channel;
    struct sb_ring *ring = channel->ring;
    const struct sb_region *region = &owner->store.region;
    turns_wake_up(&all);
    /* Of the heap, only the block of "k". */
    share_region(region, 3 * (size_t)SB_LINE);
    weak_alias(reader->region.header, region->header, reader->region.length);
    weak_alias(channel->region.header, region->header, channel->region.length);
    weak_share(ring, offsetof(struct sb_ring, refused_frame), 8);
    weak_share_exclusively(ring->cause, 8);
    weak_share_exclusively(sb_ring_data(ring), RING_SIZE);
    weak_alias(all.first->intake.ring, ring, SB_RING_HEAD + RING_SIZE);
}

static void be_refused(void)
{
    /* Only the daemon knows that a key without a type of its own takes 8 bytes. */
    snapbus_slot *untyped;
    OK(snapbus_declare(producer, "k", NULL, NULL, &untyped));
    OK(snapbus_publish(untyped, "", 1));
    int r = 0;
    for (unsigned tries = weak_random(6); r == 0 && tries; tries--)
        r = snapbus_publish(slot, &value, sizeof value);
    FAILS(snapbus_flush(producer, 0, NULL), EMSGSIZE, "takes 8");
    snapbus_slot_close(untyped);
}

static void produce(void)
{
    static const char bytes[2 * RING_SIZE];
    for (unsigned count = weak_random(5); count; count--)
        OK(snapbus_publish(filler, bytes, weak_random(6) ? 1500 : sizeof bytes));
    if (!weak_random(3))
        be_refused();
    value++;
    OK(snapbus_publish(slot, &value, sizeof value));
    bool durable = weak_random(2);
    OK(snapbus_flush(producer, durable ? SNAPBUS_DURABLE : 0, NULL));

    uint64_t saved = weak_load(&reader->region.header->saved_generation, sizeof saved, NULL);
    uint64_t found;
    struct snapbus_info info;
    OK(snapbus_read(key, &found, sizeof found, &info));
    EQ(found, value);
    if (durable)
        EQ(saved, info.generation);
}

static void serve(void)
{
    for (bool more = true; more;) {
        while (turns_take(&all))
            continue;
        if (syncs_are_waiting(&all)) {
            weak_store(&producers_header(&all)->saved_generation, owner->store.generation, 8, NULL);
            syncs_answer(&all, state_version_now(&claims), 0);
        }
        if (turns_fall_asleep(&all))
            more = weak_await_message();
        turns_wake_up(&all);
    }
}

const struct scenario rings_scenario = {"rings", set_up_rings, {produce, serve}};
