/* Aeron's C client over IPC: an exclusive publication, try_claim, and term buffers that are touched
 * beforehand. The clients have no threads, and the media driver sleeps for most of the time. */
#include "peers/channel.h"

/* The lint step reads this file without Aeron's headers. */
#ifdef WITH_AERON
#include <aeronc.h>

enum { DRIVER_SLEEP_MS = 10, FRAGMENT_LIMIT = 256 };

static aeron_t *client;
static aeron_exclusive_publication_t *publication;
static aeron_image_t *image;

static const char *driver_folder(void)
{
    return text("%s/aeron", settings.directory);
}

/* All rows share one driver. It opens no port, since no channel uses UDP. */
static void start_driver(void)
{
    const char *cnc_file = text("%s/cnc.dat", driver_folder());
    if (access(cnc_file, F_OK) == 0)
        return;
    const char *sleep_time = text("%dms", DRIVER_SLEEP_MS);
    const char *const variables[][2] = {
        {"AERON_DIR", driver_folder()},
        {"AERON_DIR_DELETE_ON_SHUTDOWN", "true"},
        {"AERON_TERM_BUFFER_SPARSE_FILE", "false"},
        {"AERON_THREADING_MODE", "SHARED"},
        {"AERON_SHARED_IDLE_STRATEGY", "sleep-ns"},
        {"AERON_SHARED_IDLE_STRATEGY_INIT_ARGS", sleep_time},
        {"AERON_DRIVER_NATIVE_RESOURCE_AGENT_IDLE_STRATEGY", "sleep-ns"},
        {"AERON_DRIVER_NATIVE_RESOURCE_AGENT_IDLE_STRATEGY_INIT_ARGS", sleep_time},
        /* A client gives no sign of life while other rows are set up. */
        {"AERON_CLIENT_LIVENESS_TIMEOUT", "3600s"},
        {"AERON_PUBLICATION_UNBLOCK_TIMEOUT", "7200s"},
    };
    for (size_t i = 0; i < COUNT(variables); i++)
        setenv(variables[i][0], variables[i][1], 1);
    pid_t driver = start_server((const char *[]){AERON_DRIVER_PROGRAM, NULL});
    if (!await_file(driver, cnc_file))
        die("Aeron's media driver has not started");
    pin_elsewhere(driver);
}

static void prepare(struct entry *entry)
{
    static int streams;
    entry->fds[0] = ++streams;
    start_driver();
}

static int check(int result)
{
    if (result < 0)
        die("Aeron: %s", aeron_errmsg());
    return result;
}

static void open_client(void)
{
    aeron_context_t *context;
    check(aeron_context_init(&context));
    check(aeron_context_set_dir(context, driver_folder()));
    check(aeron_context_set_pre_touch_mapped_memory(context, true));
    check(aeron_context_set_use_conductor_agent_invoker(context, true));
    check(aeron_init(&client, context));
    check(aeron_start(client));
}

/* Gives the driver a turn, in which it clears used terms and moves the sender's limit. */
static void await_driver(void)
{
    usleep(DRIVER_SLEEP_MS * 1500);
    check(aeron_main_do_work(client));
}

static void open_sender(const struct entry *entry)
{
    open_client();
    aeron_async_add_exclusive_publication_t *request;
    check(aeron_async_add_exclusive_publication(&request, client, "aeron:ipc", entry->fds[0]));
    while (!check(aeron_async_add_exclusive_publication_poll(&publication, request)))
        await_driver();
}

static void open_receiver(const struct entry *entry)
{
    open_client();
    aeron_async_add_subscription_t *request;
    aeron_subscription_t *subscription;
    check(aeron_async_add_subscription(&request, client, "aeron:ipc", entry->fds[0], NULL, NULL,
                                       NULL, NULL));
    while (!check(aeron_async_add_subscription_poll(&subscription, request)))
        await_driver();
    while (!aeron_subscription_is_connected(subscription))
        await_driver();
    image = aeron_subscription_image_at_index(subscription, 0);
}

static void send_update(uint64_t sequence, const uint64_t *value)
{
    (void)sequence;
    aeron_buffer_claim_t claim;
    int64_t result;
    while ((result = aeron_exclusive_publication_try_claim(publication, UPDATE_SIZE, &claim)) < 0)
        if (result <= AERON_PUBLICATION_CLOSED)
            die("Aeron's publication has failed with %lld", (long long)result);
    memcpy(claim.data, value, UPDATE_SIZE);
    aeron_buffer_claim_commit(&claim);
}

static void take_fragment(void *context, const uint8_t *bytes, size_t size, aeron_header_t *header)
{
    (void)header;
    const struct sink *sink = context;
    if (size != UPDATE_SIZE)
        die("Aeron has sent %zu bytes", size);
    uint64_t value[UPDATE_WORDS];
    memcpy(value, bytes, UPDATE_SIZE);
    sink->take(value, NULL);
}

static bool poll_image(const struct sink *sink)
{
    return check(aeron_image_poll(image, take_fragment, (void *)sink, FRAGMENT_LIMIT)) > 0;
}

static void close_client(void)
{
    aeron_close(client);
}

const struct channel aeron_channel = {
    "aeron",     prepare,    open_sender,  open_receiver,
    send_update, poll_image, await_driver, close_client,
};
#endif
