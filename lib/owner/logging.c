#include "owner/logging.h"

/* The texts of a description. */
struct texts {
    const char *key;
    const char *old_type;
    const char *new_type;
};

/* Which values of a commit the log holds. */
struct choice {
    uint64_t most;     /* bytes in one */
    bool awaits_feeds; /* every key counts as one that a feed covers */
};

static bool is_described(const struct sb_key_state *state)
{
    return state->mode & (SB_FRESH | SB_DELETE | SB_RESHAPED);
}

static struct texts texts_of(const struct sb_store *store, const struct sb_key_state *state)
{
    struct texts texts = {"", "", ""};
    if (!(state->mode & (SB_FRESH | SB_DELETE)))
        return texts;
    texts.key = state->block->key;
    if (state->shown)
        texts.old_type = sb_block_type(&store->region, state->shown);
    if (!(state->mode & SB_DELETE))
        texts.new_type = sb_block_type(&store->region, state->block);
    return texts;
}

static uint32_t description_size(struct texts texts)
{
    size_t size = strlen(texts.key) + strlen(texts.old_type) + strlen(texts.new_type) + 3;
    return (uint32_t)sb_round_up(sizeof(struct sb_description) + size, 8);
}

static const struct sb_cell *cell_of(const struct sb_key_state *state)
{
    return sb_cell_of(&state->cells, state->version);
}

static uint32_t value_size(const struct sb_key_state *state)
{
    return state->mode & SB_DELETE ? 0 : sb_atomic_load(&cell_of(state)->size, relaxed);
}

void sb_store_await_feeds(struct sb_store *store)
{
    store->awaits_feeds_until = store->log.end + store->region.log_size / 2;
}

static struct choice widest_choice(const struct sb_store *store)
{
    return (struct choice){SB_MAX(store->region.log_size / 64, SB_LOGGED_SIZE),
                           store->log.end < store->awaits_feeds_until};
}

/* The answer holds for the whole commit, since only look_up_feeds() changes it. */
static bool logs_value(const struct sb_store *store, uint32_t entry, uint32_t size,
                       struct choice choice)
{
    if (size > choice.most || (store->keys[entry].mode & SB_DELETE))
        return false;
    return size <= SB_LOGGED_SIZE || choice.awaits_feeds || store->details[entry].feeds.watched;
}

static void look_up_feeds(struct sb_store *store, uint32_t entry)
{
    struct sb_key_details *details = &store->details[entry];
    if (details->feeds.serial == (uint32_t)sb_atomic_load(&store->waker.serial, relaxed))
        return;
    details->feeds.serial = sb_waker_enter(&store->waker);
    details->feeds.watched = sb_waker_has_feed(&store->waker, details->name);
    sb_waker_leave(&store->waker);
}

/* The commit's size in the log. */
static uint64_t measure(struct sb_store *store, const uint32_t *entries, uint32_t count,
                        struct choice choice)
{
    uint64_t total =
        sizeof(struct sb_commit_head) + (uint64_t)count * sizeof(struct sb_change_head);
    for (uint32_t i = 0; i < count; i++) {
        const struct sb_key_state *state = &store->keys[entries[i]];
        uint32_t size = value_size(state);
        if (SB_UNLIKELY(is_described(state)))
            total += description_size(texts_of(store, state));
        if (SB_UNLIKELY(size > SB_LOGGED_SIZE && size <= choice.most))
            look_up_feeds(store, entries[i]);
        if (logs_value(store, entries[i], size, choice))
            total += sb_round_up(size, 8);
    }
    return total;
}

static void add_description(struct sb_store *store, const struct sb_key_state *state)
{
    struct sb_block *block = state->mode & SB_DELETE ? state->shown : state->block;
    struct sb_shape shape = sb_block_shape(&store->region, block);
    struct texts texts = texts_of(store, state);
    struct sb_description description = {
        .size = description_size(texts),
        .depth = shape.depth,
        .declared = shape.declared,
        .max_age_ns = shape.max_age_ns,
        .ttl_ns = shape.ttl_ns,
        .old_first = state->shown ? sb_atomic_load(&state->shown->first, relaxed) : 0,
    };
    sb_log_add(&store->log, &store->region, &description, sizeof description);
    sb_log_add(&store->log, &store->region, texts.key, strlen(texts.key) + 1);
    sb_log_add(&store->log, &store->region, texts.old_type, strlen(texts.old_type) + 1);
    sb_log_add(&store->log, &store->region, texts.new_type, strlen(texts.new_type) + 1);
    sb_log_pad(&store->log);
}

static void add_change(struct sb_store *store, uint32_t entry, struct choice choice,
                       int64_t time_ns)
{
    const struct sb_key_state *state = &store->keys[entry];
    struct sb_change_head head = {entry << 8, value_size(state), state->version, time_ns};
    bool has_value = logs_value(store, entry, head.size, choice);
    if (state->mode & SB_DELETE)
        head.number_and_flags |= SB_CHANGE_DELETES;
    else
        head.time_ns = (int64_t)sb_atomic_load(&cell_of(state)->time_ns, relaxed);
    if (is_described(state))
        head.number_and_flags |= SB_CHANGE_DESCRIBED;
    if (has_value)
        head.number_and_flags |= SB_CHANGE_HAS_VALUE;
    sb_log_add(&store->log, &store->region, &head, sizeof head);
    if (SB_UNLIKELY(is_described(state)))
        add_description(store, state);
    if (!has_value)
        return;
    sb_log_add(&store->log, &store->region, sb_cell_payload(&state->cells, cell_of(state)),
               head.size);
    sb_log_pad(&store->log);
}

/* A commit that is too large leaves out the large values that no feed is known to want, then all
 * its large values, then all its values, and then its keys. */
void sb_store_log(struct sb_store *store, const uint32_t *entries, uint32_t count,
                  uint64_t generation, int64_t time_ns)
{
    struct choice choice = widest_choice(store);
    uint64_t size = measure(store, entries, count, choice);
    while (SB_UNLIKELY(size > store->region.log_size / 4)) {
        if (choice.awaits_feeds)
            choice.awaits_feeds = false;
        else if (choice.most)
            choice.most = choice.most > SB_LOGGED_SIZE ? SB_LOGGED_SIZE : 0;
        else
            count = 0;
        size = measure(store, entries, count, choice);
    }
    sb_log_begin(&store->log, &store->region, size);
    for (uint32_t i = 0; i < count; i++)
        add_change(store, entries[i], choice, time_ns);
    sb_log_finish(&store->log, &store->region,
                  (struct sb_commit_head){generation, 0, store->writer, time_ns});
}

/* A reader that spins on the key waits meanwhile, so a large value that is only named is quick. */
void sb_store_log_put(struct sb_store *store, struct sb_commit_head commit,
                      struct sb_change_head change)
{
    uint32_t entry = change.number_and_flags >> 8;
    look_up_feeds(store, entry);
    bool has_value = logs_value(store, entry, change.size, widest_choice(store));
    if (!has_value && sb_log_takes_put(&store->log, 0))
        sb_log_put(&store->log, &store->region, commit, change, NULL);
    else
        sb_store_log(store, &entry, 1, commit.generation, commit.time_ns);
}
