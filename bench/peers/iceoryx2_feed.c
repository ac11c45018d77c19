/* iceoryx2's publish-subscribe with a queue, through the adapter in iceoryx2/. */
#include "peers/channel.h"

void adapter_feed_open(const char *directory, const char *name, bool sender);
void adapter_feed_send(uint64_t sequence, const uint64_t *value);
bool adapter_feed_receive(uint64_t *value);
void adapter_feed_close(void);

static void open_sender(const struct entry *entry)
{
    adapter_feed_open(settings.directory, entry->name, true);
}

static void open_receiver(const struct entry *entry)
{
    adapter_feed_open(settings.directory, entry->name, false);
}

static bool poll_subscriber(const struct sink *sink)
{
    uint64_t value[UPDATE_WORDS];
    if (!adapter_feed_receive(value))
        return false;
    sink->take(value, NULL);
    return true;
}

const struct channel iceoryx2_channel = {
    "iceoryx2",      NULL, open_sender,        open_receiver, adapter_feed_send,
    poll_subscriber, NULL, adapter_feed_close,
};
