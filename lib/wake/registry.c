#include "wake/registry.h"

#include <stdlib.h>

#include "base/identity.h"
#include "base/list.h"
#include "control/clients.h"
#include "region/log.h"

struct sb_watcher {
    struct sb_watcher *next;
    struct sb_watcher **place;
    struct sb_client *client;
    struct sb_bell bell;
    struct sb_packet reply; /* held back until the watch counts, so that it misses no wake */

    uint32_t flags;
    bool has_notice;        /* for a watch of viewers: it gets one when the changes count */
    struct sb_pattern span; /* it covers all its patterns */
    char span_text[SNAPBUS_KEY_MAX];
    size_t count; /* of its patterns */
    size_t listener_count;
    struct sb_listener listeners[]; /* up to two for each pattern */
};

static void free_watcher(struct sb_watcher *watcher)
{
    sb_packet_close_fds(&watcher->reply);
    sb_bell_deinit(&watcher->bell);
    free(watcher);
}

/* The patterns are sorted, so all start with what the first and the last have in common. */
static void find_span(struct sb_watcher *watcher, const struct sb_filter *filter)
{
    struct sb_pattern span = filter->patterns[0];
    struct sb_pattern last = filter->patterns[filter->count - 1];
    span.prefix |= filter->count > 1;
    while (!sb_pattern_covers(span, last))
        span.size--;
    span.text = memcpy(watcher->span_text, span.text, span.size);
    watcher->span = span;
}

static bool is_viewer(const struct sb_watcher *watcher)
{
    return !(watcher->flags & (SNAPBUS_PASSIVE | SNAPBUS_VIEWERS));
}

static void note_viewer(struct sb_watcher *list, const struct sb_watcher *watcher)
{
    for (struct sb_watcher *each = list; each && is_viewer(watcher); each = each->next)
        each->has_notice |= sb_pattern_overlaps(each->span, watcher->span);
}

static int listen_in(struct sb_tree *tree, struct sb_watcher *watcher,
                     const struct sb_filter *filter)
{
    bool counts_as_viewer = is_viewer(watcher) && !watcher->listener_count;
    for (size_t i = 0; i < filter->count; i++) {
        int r = sb_waker_add(tree, &watcher->listeners[watcher->listener_count],
                             filter->patterns[i], &watcher->bell, counts_as_viewer);
        if (r < 0)
            return r;
        watcher->listener_count++;
    }
    return 0;
}

static int fill_watcher(struct sb_registry *registry, struct sb_watcher *watcher,
                        const struct sb_filter *filter, const struct sb_message *request)
{
    watcher->flags = (uint32_t)request->value;
    find_span(watcher, filter);
    note_viewer(registry->of_viewers, watcher);
    int r = sb_flags_check(watcher->flags, SB_WATCH_FLAGS);
    if (r < 0)
        return r;
    r = sb_bell_init(&watcher->bell, watcher->flags & SNAPBUS_POLLABLE, watcher->reply.fds);
    if (r < 0)
        return r;
    watcher->reply.fd_count = r;
    watcher->reply.message = (struct sb_message){.kind = SB_REPLY, .serial = request->serial};
    if (watcher->flags & SNAPBUS_VIEWERS) {
        sb_bell_give_notice(&watcher->bell);
        return 0;
    }
    r = watcher->flags & SB_WATCH_FEED ? listen_in(&registry->waker->feeds, watcher, filter) : 0;
    if (r < 0 || (watcher->flags & SB_WATCH_AWAKE))
        return r;
    return listen_in(&registry->waker->rows, watcher, filter);
}

/* After a failure the server drops the client, and on_leave() undoes what was done. */
static int add_watcher(struct sb_registry *registry, struct sb_client *client,
                       const struct sb_filter *filter, const struct sb_message *request)
{
    size_t listeners = request->value & SB_WATCH_FEED ? 2 * filter->count : filter->count;
    struct sb_watcher *watcher =
        calloc(1, sizeof *watcher + listeners * sizeof *watcher->listeners);
    if (!watcher)
        return sb_fail_memory();
    int r = sb_quotas_add_patterns(&registry->server->quotas, client->uid, filter->count);
    if (r < 0) {
        free(watcher);
        return r;
    }
    watcher->client = client;
    watcher->bell.eventfd = -1;
    watcher->count = filter->count;
    client->watch = watcher;
    SB_LIST_PUSH(&registry->arriving, watcher);
    registry->count++;
    return fill_watcher(registry, watcher, filter, request);
}

static int on_request(void *context, struct sb_client *client, const struct sb_packet *request)
{
    struct sb_registry *registry = context;
    if (request->message.kind == SB_VIEWERS) {
        struct sb_pattern key = sb_pattern_of_key(request->text, request->text_size);
        return sb_client_reply(client, request,
                               (int32_t)sb_waker_count_viewers(registry->waker, key));
    }
    if (client->producer)
        return sb_fail_out_of_place(request);
    struct sb_filter filter;
    int r = sb_filter_init_text(&filter, request->text, request->text_size);
    if (r < 0)
        return r;
    r = add_watcher(registry, client, &filter, &request->message);
    sb_filter_deinit(&filter);
    return r;
}

static void on_leave(void *context, struct sb_client *client)
{
    struct sb_registry *registry = context;
    struct sb_watcher *watcher = client->watch;
    sb_quotas_remove_patterns(&registry->server->quotas, client->uid, watcher->count);
    for (size_t i = 0; i < watcher->listener_count; i++)
        sb_waker_remove(registry->waker, &watcher->listeners[i]);

    note_viewer(registry->of_viewers, watcher);
    SB_LIST_REMOVE(watcher);
    SB_LIST_PUSH(&registry->gone, watcher);
    registry->count--;
}

/* A feed whose bell is armed has passed every commit, and one that was woken all those before the
 * commit that woke it. */
static void describe_progress(const struct sb_region *region, const struct sb_bell *bell,
                              struct sb_client_row *row)
{
    const struct sb_bell_report *report = sb_bell_report(bell->word);
    uint64_t generation = sb_region_generation(region);
    uint32_t state = sb_atomic_load(bell->word, relaxed);
    uint64_t ringing = sb_atomic_load(sb_bell_note(bell->word, SB_BELL_GENERATION), relaxed);
    uint64_t passed = sb_atomic_load(&report->generation, relaxed);
    row->lost = sb_atomic_load(&report->lost, relaxed);
    if (state == SB_BELL_FUTEX || state == SB_BELL_EVENTFD)
        return;
    if (ringing > passed)
        passed = ringing - 1;
    row->behind = generation - SB_MIN(passed, generation);
    struct sb_log_place oldest;
    if (sb_log_find_mark(region, 0, &oldest) && oldest.generation > passed)
        row->lost += oldest.generation - passed;
}

static void describe(void *context, const struct sb_client *client, struct sb_client_row *row)
{
    const struct sb_registry *registry = context;
    const struct sb_watcher *watcher = client->watch;
    char name[sizeof row->identity.name];
    memcpy(name, sb_bell_report(watcher->bell.word)->name, sizeof name);
    row->identity = sb_identity_of(client->uid, name, sizeof name);
    row->kind = watcher->flags & SB_WATCH_FEED ? SB_A_FEED : SB_A_WATCH;
    if (row->kind == SB_A_FEED)
        describe_progress(registry->server->region, &watcher->bell, row);
    for (size_t i = 0; i < SB_MIN(watcher->count, watcher->listener_count); i++)
        sb_client_row_add(row, watcher->listeners[i].row->pattern);
    if (!watcher->listener_count)
        sb_client_row_add(row, watcher->span);
}

static void free_gone(struct sb_registry *registry)
{
    while (registry->gone) {
        struct sb_watcher *watcher = registry->gone;
        registry->gone = watcher->next;
        free_watcher(watcher);
    }
}

static void announce(struct sb_registry *registry)
{
    sb_atomic_store(&registry->header->watches, registry->count, relaxed);
    sb_count(&registry->header->watch_serial, 1);
}

static void send_replies(struct sb_registry *registry)
{
    while (registry->arriving) {
        struct sb_watcher *watcher = registry->arriving;
        SB_LIST_REMOVE(watcher);
        struct sb_watcher **list =
            watcher->flags & SNAPBUS_VIEWERS ? &registry->of_viewers : &registry->watchers;
        SB_LIST_PUSH(list, watcher);
        int r = sb_packet_send(watcher->client->fd, &watcher->reply);
        sb_packet_close_fds(&watcher->reply);
        if (r < 0)
            sb_server_drop(registry->server, watcher->client, r);
    }
}

static void give_notices(const struct sb_registry *registry)
{
    for (struct sb_watcher *each = registry->of_viewers; each; each = each->next) {
        if (!each->has_notice)
            continue;
        each->has_notice = false;
        sb_bell_give_notice(&each->bell);
        /* Pairs with the fence in arm(). Not in the weak-memory check: no scenario has viewers. */
        sb_fence(seq_cst);
        sb_bell_wake(&each->bell, (struct sb_ringing){0});
    }
}

void sb_registry_publish(struct sb_registry *registry)
{
    while (registry->arriving || registry->gone) {
        sb_waker_publish(registry->waker);
        announce(registry);
        give_notices(registry);
        free_gone(registry);
        send_replies(registry);
    }
}

void sb_registry_init(struct sb_registry *registry, struct sb_server *server,
                      struct sb_waker *waker, struct sb_header *header)
{
    *registry = (struct sb_registry){.server = server, .waker = waker, .header = header};
    server->watches = (struct sb_service){registry, on_request, on_leave, describe};
    announce(registry);
}

void sb_registry_note_deletion(const struct sb_registry *registry)
{
    for (const struct sb_watcher *each = registry->watchers; each; each = each->next)
        sb_bell_give_notice(&each->bell);
}

uint32_t sb_registry_wake_all(const struct sb_registry *registry, struct sb_ringing ringing)
{
    /* Pairs with the fence in a watch's arm(): it sees what has happened, or it is woken. */
    sb_fence(seq_cst);
    uint32_t woken = 0;
    for (const struct sb_watcher *each = registry->watchers; each; each = each->next)
        woken += sb_bell_wake(&each->bell, ringing);
    for (const struct sb_watcher *each = registry->of_viewers; each; each = each->next)
        woken += sb_bell_wake(&each->bell, ringing);
    return woken;
}
