#include "wake/registry.h"

#include <stdlib.h>

#include "base/list.h"

struct sb_watcher {
    struct sb_watcher *next;
    struct sb_watcher **place;
    struct sb_client *client;
    struct sb_filter filter;
    struct sb_bell bell;
    struct sb_packet reply; /* held back until a table has the watch, so that it misses no wake */
    bool in_table;
};

static void free_watcher(struct sb_watcher *watcher)
{
    sb_packet_close_fds(&watcher->reply);
    sb_bell_deinit(&watcher->bell);
    sb_filter_deinit(&watcher->filter);
    free(watcher);
}

static int init_watcher(struct sb_watcher *watcher, const struct sb_packet *request)
{
    int r = sb_filter_init_text(&watcher->filter, request->text, request->text_size);
    if (r < 0)
        return r;
    r = sb_bell_init(&watcher->bell, request->message.value, watcher->reply.fds);
    if (r < 0)
        return r;
    watcher->reply.fd_count = r;
    watcher->reply.message =
        (struct sb_message){.kind = SB_REPLY, .serial = request->message.serial};
    return 0;
}

static int add_watcher(struct sb_registry *registry, struct sb_client *client,
                       const struct sb_packet *request)
{
    struct sb_watcher *watcher = malloc(sizeof *watcher);
    if (!watcher)
        return sb_fail_memory();
    *watcher = (struct sb_watcher){.client = client, .bell.eventfd = -1};
    int r = init_watcher(watcher, request);
    if (r == 0)
        r = sb_quotas_add_patterns(&registry->server->quotas, client->uid, watcher->filter.count);
    if (r < 0) {
        free_watcher(watcher);
        return r;
    }
    client->watch = watcher;
    SB_LIST_PUSH(&registry->watchers, watcher);
    registry->changed = true;
    return 0;
}

static int on_request(void *context, struct sb_client *client, const struct sb_packet *request)
{
    struct sb_registry *registry = context;
    if (request->message.kind == SB_VIEWERS) {
        struct sb_pattern key = sb_pattern_of_key(request->text, request->text_size);
        return sb_client_reply(client, request, (int32_t)sb_waker_count(registry->waker, key));
    }
    if (client->producer)
        return sb_fail_out_of_place(request);
    return add_watcher(registry, client, request);
}

static void on_leave(void *context, struct sb_client *client)
{
    struct sb_registry *registry = context;
    struct sb_watcher *watcher = client->watch;
    sb_quotas_remove_patterns(&registry->server->quotas, client->uid, watcher->filter.count);
    SB_LIST_REMOVE(watcher);
    if (!watcher->in_table) {
        free_watcher(watcher);
        return;
    }
    SB_LIST_PUSH(&registry->gone, watcher);
    registry->changed = true;
}

static void free_gone(struct sb_registry *registry)
{
    while (registry->gone) {
        struct sb_watcher *watcher = registry->gone;
        registry->gone = watcher->next;
        free_watcher(watcher);
    }
}

static void announce(struct sb_registry *registry, uint64_t watches)
{
    sb_atomic_store(&registry->header->watches, watches, relaxed);
    sb_count(&registry->header->watch_serial, 1);
}

/* Returns false if memory has run out. */
static bool publish_table(struct sb_registry *registry)
{
    size_t rows = 0;
    for (struct sb_watcher *each = registry->watchers; each; each = each->next)
        rows += each->filter.count;
    struct sb_watches *table = malloc(sizeof *table + rows * sizeof *table->rows);
    if (!table)
        return false;
    table->count = 0;
    uint64_t watches = 0;
    for (struct sb_watcher *each = registry->watchers; each; each = each->next) {
        for (size_t i = 0; i < each->filter.count; i++)
            table->rows[table->count++] =
                (struct sb_row){.pattern = each->filter.patterns[i], .bell = &each->bell};
        each->in_table = true;
        watches++;
    }
    sb_waker_publish(registry->waker, table);
    announce(registry, watches);
    return true;
}

static void send_replies(struct sb_registry *registry)
{
    for (struct sb_watcher *each = registry->watchers, *next; each; each = next) {
        next = each->next;
        if (!each->reply.fd_count)
            continue;
        int r = sb_packet_send(each->client->fd, &each->reply);
        sb_packet_close_fds(&each->reply);
        if (r < 0)
            sb_server_drop(registry->server, each->client, r);
    }
}

/* Takes at most a tenth of this thread's time, however fast clients come and go. */
static void publish(struct sb_registry *registry, int64_t now_ns)
{
    int64_t start_ns = sb_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    if (!publish_table(registry)) {
        registry->publish_at_ns = now_ns + SB_TICK_NS;
        return;
    }
    int64_t cost_ns = sb_clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
    registry->publish_at_ns = now_ns + 10 * cost_ns;
    registry->changed = false;
    free_gone(registry);
    send_replies(registry);
}

int64_t sb_registry_publish(struct sb_registry *registry, int64_t now_ns)
{
    if (registry->changed && now_ns >= registry->publish_at_ns)
        publish(registry, now_ns);
    return registry->changed ? registry->publish_at_ns : INT64_MAX;
}

void sb_registry_init(struct sb_registry *registry, struct sb_server *server,
                      struct sb_waker *waker, struct sb_header *header)
{
    *registry = (struct sb_registry){.server = server, .waker = waker, .header = header};
    server->watches = (struct sb_service){registry, on_request, on_leave};
    announce(registry, 0);
}

void sb_registry_wake_all(struct sb_registry *registry)
{
    /* Pairs with the fence in a watch's arm(): it sees that the writer is gone, or it is woken. */
    sb_fence(seq_cst);
    for (struct sb_watcher *each = registry->watchers; each; each = each->next)
        sb_bell_wake(&each->bell);
}

void sb_registry_deinit(struct sb_registry *registry)
{
    if (!registry->server)
        return;
    free(sb_atomic_exchange(&registry->waker->table, NULL, relaxed));
    free_gone(registry);
    announce(registry, 0);
}
