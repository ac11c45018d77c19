/* iceoryx 2.0 through its C binding: a queue of one, polled or in a WaitSet. */
#include <iceoryx_binding_c/log.h>
#include <iceoryx_binding_c/publisher.h>
#include <iceoryx_binding_c/runtime.h>
#include <iceoryx_binding_c/subscriber.h>
#include <iceoryx_binding_c/wait_set.h>
#include <signal.h>

#include "peers/transport.h"

static iox_pub_t publisher;
static iox_sub_t subscriber;
static iox_ws_t wait_set;
static size_t size;
static size_t touched;

/* There can be one RouDi on a machine, and its socket has a fixed name. */
static bool prepare(struct entry *entry)
{
    static pid_t roudi;
    const char *path = text("%s/roudi.toml", settings.directory);
    (void)entry;
    if (roudi && kill(roudi, 0) == 0)
        return true;
    if (access("/tmp/roudi", F_OK) == 0) {
        fputs("snapbus-bench: iceoryx is left out, since /tmp/roudi belongs to another RouDi\n",
              stderr);
        return false;
    }
    FILE *file = fopen(path, "we");
    if (!file)
        die("cannot write %s: %m", path);
    fputs("[general]\nversion = 1\n[[segment]]\n", file);
    for (size_t chunk = 128; chunk <= 32 << 20; chunk *= 8)
        fprintf(file, "[[segment.mempool]]\nsize = %zu\ncount = %d\n", chunk,
                chunk < 1 << 20 ? 64 : 4);
    fclose(file);
    roudi = start_server((const char *[]){"iox-roudi", "--config-file", path, NULL});
    return await_file(roudi, "/tmp/roudi");
}

static void open_end(const struct entry *entry, const char *side)
{
    size = entry->size;
    touched = bytes_touched(entry);
    iox_set_loglevel(Iceoryx_LogLevel_Error);
    iox_runtime_init(text("%s-%s", entry->name, side));
}

static void open_sender(const struct entry *entry)
{
    static iox_pub_storage_t storage;
    iox_pub_options_t options;
    open_end(entry, "sender");
    iox_pub_options_init(&options);
    publisher = iox_pub_init(&storage, entry->name, "bench", "value", &options);
}

static void open_receiver(const struct entry *entry)
{
    static iox_sub_storage_t storage;
    static iox_ws_storage_t wait_storage;
    iox_sub_options_t options;
    open_end(entry, "receiver");
    iox_sub_options_init(&options);
    options.queueCapacity = 1;
    subscriber = iox_sub_init(&storage, entry->name, "bench", "value", &options);
    while (iox_sub_get_subscription_state(subscriber) != SubscribeState_SUBSCRIBED)
        usleep(1000);
    if (entry->mode & ASLEEP) {
        wait_set = iox_ws_init(&wait_storage);
        iox_ws_attach_subscriber_state(wait_set, subscriber, SubscriberState_HAS_DATA, 0, NULL);
    }
}

static void send_value(const uint64_t *value)
{
    void *chunk;
    if (iox_pub_loan_chunk(publisher, &chunk, (uint32_t)size) != AllocationResult_SUCCESS)
        die("iceoryx has no chunk");
    memcpy(chunk, value, touched);
    iox_pub_publish_chunk(publisher, chunk);
}

/* The last chunk is given back before the wait, so that this is not timed. */
static const uint64_t *receive_value(uint64_t *value)
{
    static const void *chunk;
    iox_notification_info_t event;
    if (chunk)
        iox_sub_release_chunk(subscriber, chunk);
    while (iox_sub_take_chunk(subscriber, &chunk) != ChunkReceiveResult_SUCCESS)
        if (wait_set)
            iox_ws_wait(wait_set, &event, 1, &(uint64_t){0});
    memcpy(value, chunk, touched);
    return value;
}

const struct transport iceoryx_transport = {
    "iceoryx",   SPIN | ASLEEP | ZERO_COPY,
    16 << 20,    prepare,
    open_sender, open_receiver,
    send_value,  receive_value,
};
