/* Every update, at random among the keys, to a receiver that spins.
 *
 * A round is one burst of updates. In a paced burst, a sample is the time from just before a send
 * until the receiver has its own copy. Flat out, the one sample is the time until the receiver has
 * reached the burst's end, divided by the updates that arrived.
 *
 * Each round starts with a burst that is not measured, since other rows have had the caches.
 * The first round, which the harness discards, takes each ring and log once through its memory. It
 * also checks the names of the keys. Later rounds do not read them, since no peer has any.
 */
#include "peers/channel.h"
#include "scenarios/scenarios.h"

enum {
    PACED_BURST = ROUND_SAMPLES,
    UNMEASURED = 256,     /* at the start of a paced burst, while caches fill and a daemon wakes */
    FLAT_BURST = 1 << 18, /* more than a log holds, so that a slow feed loses updates */
    WARM_BURST = 1 << 15, /* less than a log holds */
    WARM_BURSTS = 8,
    SENDS_A_TURN = 64, /* where one thread both sends and receives */
};

/* The state of this process's sides. */
static struct entry *row;
static bool warming;
static bool checks_keys;
static uint64_t burst_start; /* the sequence before the burst's first */
static uint64_t sent;
static uint64_t reached; /* each update up to here has arrived or is lost */
static uint64_t arrived; /* in this burst */

/* A value's number holds its sequence and its key. */
static uint64_t number_of(uint64_t sequence)
{
    return sequence << KEY_BITS | key_at(row->order, sequence);
}

static bool is_paced(void)
{
    return row->rate && !warming;
}

static uint64_t burst_length(void)
{
    if (warming)
        return WARM_BURST;
    if (!row->rate)
        return FLAT_BURST;
    /* A round at a low rate still takes only a few milliseconds. */
    return clamp(row->rate / 200, 16, PACED_BURST);
}

static void check_key(const char *key, uint64_t sequence)
{
    if (strtoul(key + strlen("key/"), NULL, 10) != key_at(row->order, sequence))
        die("update %llu arrived for the key %s", (unsigned long long)sequence, key);
}

static void take(const uint64_t *value, const char *key)
{
    if (is_paced())
        row->shared->times[FAR][reached - burst_start] = now();
    reached++;
    arrived++;
    verify(value, UPDATE_SIZE, number_of(reached));
    if (checks_keys && key)
        check_key(key, reached);
}

static void skip(uint64_t sequence)
{
    if (sequence < reached)
        die("a feed has gone back");
    for (uint64_t lost = reached; is_paced() && lost < sequence; lost++)
        row->shared->times[FAR][lost - burst_start] = 0;
    reached = sequence;
}

static const struct sink sink = {take, skip};

static void send_next(void)
{
    uint64_t value[UPDATE_WORDS];
    sent++;
    fill(value, UPDATE_SIZE, number_of(sent));
    row->channel->send(sent, value);
}

/* A thread that also receives does so while it waits. */
static void send_next_at(uint64_t due, bool receiving)
{
    uint64_t value[UPDATE_WORDS];
    sent++;
    fill(value, UPDATE_SIZE, number_of(sent));
    uint64_t start;
    do {
        while (receiving && row->channel->poll(&sink))
            continue;
        start = now();
    } while (start < due);
    row->channel->send(sent, value);
    row->shared->times[NEAR][sent - 1 - burst_start] = start;
}

static void send_paced(uint64_t end, bool receiving)
{
    uint64_t gap = ticks_of(1e9 / (double)row->rate);
    for (uint64_t due = now(); sent < end; due += gap)
        send_next_at(due, receiving);
}

static void send_flat_out(uint64_t end, bool receiving)
{
    row->shared->times[NEAR][0] = now();
    while (sent < end) {
        send_next();
        while (receiving && sent % SENDS_A_TURN == 0 && row->channel->poll(&sink))
            continue;
    }
}

static void send_burst(uint64_t end, bool receiving)
{
    if (is_paced())
        send_paced(end, receiving);
    else
        send_flat_out(end, receiving);
}

/* Returns the time at which it reached the end. */
static uint64_t receive_through(uint64_t end)
{
    while (reached < end)
        row->channel->poll(&sink);
    return now();
}

static void record_burst(uint64_t end_time)
{
    struct shared_state *shared = row->shared;
    uint64_t length = burst_length();
    if (warming)
        return;
    if (!checks_keys) {
        shared->extra += length - arrived;
        shared->second_extra += length;
    }
    if (!is_paced()) {
        double count = arrived ? (double)arrived : 1;
        record(row, span_ns(shared->times[NEAR][0], end_time) / count);
        return;
    }
    for (uint64_t i = length * UNMEASURED / PACED_BURST; i < length; i++)
        if (shared->times[FAR][i])
            record(row, span_ns(shared->times[NEAR][i], shared->times[FAR][i]));
}

static void be_sender(uint64_t end)
{
    while (atomic_load(&row->shared->far_count) != end)
        continue;
    send_burst(end, false);
    atomic_store(&row->shared->near_count, end);
}

static void be_receiver(uint64_t end)
{
    atomic_store(&row->shared->far_count, end);
    uint64_t end_time = receive_through(end);
    while (atomic_load(&row->shared->near_count) != end)
        continue;
    record_burst(end_time);
}

static void be_both(uint64_t end)
{
    send_burst(end, true);
    record_burst(receive_through(end));
    /* The daemon spins for a moment before it leaves its processor to the next row. */
    usleep(200);
}

static void run_one(void (*run_burst)(uint64_t end))
{
    uint64_t end = burst_start + burst_length();
    arrived = 0;
    run_burst(end);
    burst_start = end;
}

static void run_rounds(struct entry *entry, void (*run_burst)(uint64_t end))
{
    row = entry;
    for (int warm_bursts = WARM_BURSTS; next_round(entry); warm_bursts = 1) {
        checks_keys = warm_bursts == WARM_BURSTS;
        warming = true;
        for (int i = 0; i < warm_bursts; i++)
            run_one(run_burst);
        warming = false;
        run_one(run_burst);
        if (entry->channel->rest)
            entry->channel->rest();
    }
    if (entry->channel->close)
        entry->channel->close();
}

static void run_sender(struct entry *entry)
{
    entry->channel->open_sender(entry);
    run_rounds(entry, be_sender);
}

static void run_receiver(struct entry *entry)
{
    entry->channel->open_receiver(entry);
    run_rounds(entry, be_receiver);
}

/* The daemon has the far processor, so its producer is also the reader. */
static void run_both(struct entry *entry)
{
    entry->channel->open_sender(entry);
    entry->channel->open_receiver(entry);
    run_rounds(entry, be_both);
}

static struct entry *add_channel(struct entry model, const struct channel *channel)
{
    model.subject = channel->name;
    model.channel = channel;
    bool is_floor = channel == &ring_channel;
    if (!is_floor && !is_chosen(&model))
        return NULL;
    struct entry *entry = is_floor ? add_floor(model) : add_entry(model);
    if (channel->prepare)
        channel->prepare(entry);
    return entry;
}

enum { TYPED_KEYS = 10000 };

static void add_subjects(struct entry model)
{
    model.base = add_channel(model, &ring_channel);
    model.ours = add_channel(model, &owner_channel);
    struct entry through_daemon = model;
    through_daemon.sides[NEAR] = run_both;
    through_daemon.sides[FAR] = NULL;
    add_channel(through_daemon, &daemon_channel);
#ifdef WITH_ICEORYX2
    add_channel(model, &iceoryx2_channel);
#endif
#ifdef WITH_AERON
    add_channel(model, &aeron_channel);
#endif
    if (model.keys != TYPED_KEYS)
        return;
    model.base = model.ours;
    model.ours = NULL;
#ifdef WITH_CPP
    model.variant = model.rate ? "paced, to C++" : "flat out, to C++";
    add_channel(model, &cpp_channel);
#endif
#ifdef WITH_RUST
    model.variant = model.rate ? "paced, to Rust" : "flat out, to Rust";
    add_channel(model, &rust_channel);
#endif
}

void add_feed(void)
{
    for (const uint64_t *keys = CHOSEN(keys, 100, 10000, 1000000); *keys; keys++) {
        struct entry model = {.size = UPDATE_SIZE,
                              .keys = *keys,
                              .order = random_order(*keys),
                              .extra_name = "lost",
                              .second_extra_name = "sent",
                              .sides = {run_sender, run_receiver}};
        model.variant = "paced";
        model.rate = settings.rate ? settings.rate : 1000000;
        add_subjects(model);
        model.variant = "flat out";
        model.rate = 0;
        add_subjects(model);
    }
}
