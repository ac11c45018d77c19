/* A feed of snapbus, from an owner or through the daemon, with the defaults of the public calls. */
#include <errno.h>

#include "peers/channel.h"
#include "peers/transport.h"
#include "peers/typed.h"

static snapbus_slot **slots;
static uint64_t mask;
static snapbus_feed *feed;
static uint64_t start_generation; /* the last one before the first update */

static void declare_all(snapbus_writer *writer, const struct entry *entry)
{
    slots = slots_in_order(entry->order, declare_keys(writer, entry, 0));
    mask = entry->order->mask;
}

static void open_owner(const struct entry *entry)
{
    declare_all(own_bus(entry, entry->keys, 0), entry);
}

static void prepare_daemon(struct entry *entry)
{
    pin(start_daemon_for(entry), FAR);
}

static void open_producer(const struct entry *entry)
{
    snapbus_writer *writer = connect_producer(entry->name);
    declare_all(writer, entry);
    must(snapbus_flush(writer, 0, NULL));
}

/* A feed starts with the present state, which is not measured. */
static void open_receiver(const struct entry *entry)
{
    must(snapbus_feed_open(open_reader(entry->name), NULL, 0, NULL, &feed));
    const struct snapbus_event *event;
    uint64_t keys = 0;
    do {
        must(snapbus_feed_next(feed, &event, SNAPBUS_FOREVER));
        keys += event->kind == SNAPBUS_EVENT_PUT;
    } while (!(event->flags & SNAPBUS_ENDS_COMMIT));
    if (keys != entry->keys)
        die("a feed's first state lacks keys");
    start_generation = event->generation;
}

static void send_update(uint64_t sequence, const uint64_t *value)
{
    if (snapbus_publish(slots[sequence & mask], value, UPDATE_SIZE) < 0)
        must(-1);
}

/* The values that repair the state after a gap are checked, but do not count as arrivals. */
static void pass_gap(const struct snapbus_event *event, const struct sink *sink)
{
    const uint64_t *value = event->value;
    if (event->kind == SNAPBUS_EVENT_PUT)
        verify(value, UPDATE_SIZE, value[0]);
    if (event->flags & SNAPBUS_ENDS_COMMIT)
        sink->skip(event->generation - start_generation);
}

static bool poll_feed(const struct sink *sink)
{
    const struct snapbus_event *event;
    int r = snapbus_feed_next(feed, &event, 0);
    if (r == 0 || r == -EAGAIN)
        return false;
    if (r < 0)
        must(r);
    if (event->kind == SNAPBUS_EVENT_PUT && !(event->flags & SNAPBUS_OF_STATE))
        sink->take(event->value, event->key);
    else
        pass_gap(event, sink);
    return true;
}

const struct channel owner_channel = {
    "snapbus", NULL, open_owner, open_receiver, send_update, poll_feed,
};

const struct channel daemon_channel = {
    "snapbusd", prepare_daemon, open_producer, open_receiver, send_update, poll_feed,
};

#define TYPED_CHANNEL(language)                                                                    \
    static void language##_receiver(const struct entry *entry)                                     \
    {                                                                                              \
        uint64_t value[UPDATE_WORDS];                                                              \
        language##_open_feed(entry->name);                                                         \
        while (!start_generation)                                                                  \
            language##_poll_feed(value, &start_generation);                                        \
    }                                                                                              \
    static bool language##_poll(const struct sink *sink)                                           \
    {                                                                                              \
        uint64_t value[UPDATE_WORDS];                                                              \
        uint64_t mended = 0;                                                                       \
        bool has_update = language##_poll_feed(value, &mended);                                    \
        if (has_update)                                                                            \
            sink->take(value, NULL);                                                               \
        if (mended)                                                                                \
            sink->skip(mended - start_generation);                                                 \
        return has_update || mended;                                                               \
    }                                                                                              \
    const struct channel language##_channel = {"snapbus",           NULL,        open_owner,       \
                                               language##_receiver, send_update, language##_poll}

#ifdef WITH_CPP
TYPED_CHANNEL(cpp);
#endif
#ifdef WITH_RUST
TYPED_CHANNEL(rust);
#endif
