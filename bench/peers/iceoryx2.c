/* iceoryx2, through the adapter in iceoryx2/. */
#include "peers/transport.h"

void adapter_open(const char *directory, const char *name, size_t size, size_t touched, bool sender,
                  bool blackboard, bool events, bool loops);
void adapter_send(const uint64_t *value);
const uint64_t *adapter_receive(uint64_t *value);
void adapter_write_many(uint64_t *value, uint64_t count);
void adapter_read_many(uint64_t *value, uint64_t count, uint64_t number);
void adapter_close(void);

/* A blackboard's type is fixed when it is compiled. Other sizes go by publish-subscribe. */
static bool has_blackboard(const struct entry *entry)
{
    size_t size = entry->size;
    bool compiled = size == 8 || size == 64 || size == 1024 || size == 4096 || size == 16384;
    return compiled && !(entry->mode & ZERO_COPY);
}

static bool prepare(struct entry *entry)
{
    return !(entry->mode & LOOP) || has_blackboard(entry);
}

static void open_end(const struct entry *entry, bool sender)
{
    adapter_open(settings.directory, entry->name, entry->size, bytes_touched(entry), sender,
                 has_blackboard(entry), entry->mode & ASLEEP, entry->mode & LOOP);
}

static void open_sender(const struct entry *entry)
{
    open_end(entry, true);
}

static void open_receiver(const struct entry *entry)
{
    open_end(entry, false);
}

const struct transport iceoryx2_transport = {
    "iceoryx2",
    SPIN | ASLEEP | ZERO_COPY | LOOP,
    0,
    prepare,
    open_sender,
    open_receiver,
    adapter_send,
    adapter_receive,
    adapter_write_many,
    adapter_read_many,
    adapter_close,
};
