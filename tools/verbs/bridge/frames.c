#include "verbs/bridge/frames.h"

#include "verbs/bridge/routes.h"

static struct routes routes_of(const struct source *source)
{
    return routes_in(source->routes.data, source->routes.size);
}

/* Returns 1 if the importer must get other keys than before. */
static int renew_passed(struct frames *frames, const struct source *source)
{
    struct sb_buffer text = {0};
    routes_find_passed(routes_of(source), &frames->importer, &text);
    struct sb_filter *passed = &frames->passed;
    bool is_same = text.size == passed->text_size &&
                   (!text.size || memcmp(text.data, passed->text, text.size) == 0);
    int r = 0;
    if (!is_same) {
        sb_filter_deinit(passed);
        r = text.size ? sb_filter_init_text(passed, (const char *)text.data, text.size) : 0;
    }
    sb_buffer_free(&text);
    return r < 0 ? r : !is_same;
}

static bool has_passed(const struct frames *frames, struct sb_pattern pattern)
{
    return frames->passed.count && sb_filter_covers(&frames->passed, pattern);
}

static int add_routes(struct frames *frames, const struct source *source)
{
    struct sb_buffer list = {0};
    struct routes routes = routes_of(source);
    for (struct route route; routes_next(&routes, &route);)
        if (!has_passed(frames, route.pattern))
            routes_add_within(&list, "", &frames->filter, route);
    struct snapbus_item item = {WIRE_ROUTES_KEY, "bytes", list.data,
                                .info.size = (uint32_t)list.size};
    int r = sb_encoder_add(&frames->encoder, &item);
    sb_buffer_free(&list);
    return r;
}

static int add_deletions(struct frames *frames, const struct source *source, uint64_t after)
{
    for (const struct source_key *key = source->deleted; key && key->serial > after;
         key = key->next) {
        if (!sb_encoder_has(&frames->encoder, key->name))
            continue;
        struct snapbus_item item = {key->name, .info.flags = SNAPBUS_DELETED};
        int r = sb_encoder_add(&frames->encoder, &item);
        if (r < 0)
            return r;
    }
    return 0;
}

static int add_values(struct frames *frames, const struct source *source, uint64_t after)
{
    for (const struct source_key *key = source->present; key && key->serial > after;
         key = key->next) {
        struct sb_pattern pattern = sb_pattern_of_key(key->name, key->named.key_size);
        if (!sb_filter_covers(&frames->filter, pattern) || has_passed(frames, pattern))
            continue;
        int r = sb_encoder_add(&frames->encoder, key->item);
        if (r < 0)
            return r;
    }
    return 0;
}

static int add_changes(struct frames *frames, const struct source *source, bool has_new_routes)
{
    uint64_t after = frames->is_full ? 0 : frames->serial;
    int r = has_new_routes ? add_routes(frames, source) : 0;
    if (r < 0)
        return r;
    r = frames->is_full ? 0 : add_deletions(frames, source, after);
    if (r < 0)
        return r;
    return add_values(frames, source, after);
}

int frames_encode(struct frames *frames, struct source *source)
{
    int r = source_refresh(source);
    if (r <= 0)
        return r;
    frames->is_full = frames->serial < source->floor;
    bool has_new_routes = frames->is_full || frames->serial < source->routes_serial;
    r = has_new_routes ? renew_passed(frames, source) : 0;
    if (r < 0)
        return r;
    frames->is_full |= r;
    if (frames->is_full)
        sb_encoder_deinit(&frames->encoder);
    frames->encoder.carries_ttl = true;
    struct sb_origin mark = {source->bus_id, snapbus_snapshot_generation(source->snapshot),
                             source->copied_ns};
    r = sb_encoder_begin(&frames->encoder, &mark);
    if (r < 0)
        return r;
    size_t empty_size = frames->encoder.frame.size;
    r = add_changes(frames, source, has_new_routes);
    if (r < 0)
        return r;
    frames->serial = source->serial;
    return frames->encoder.frame.size > empty_size;
}

void frames_deinit(struct frames *frames)
{
    sb_filter_deinit(&frames->filter);
    sb_filter_deinit(&frames->passed);
    sb_encoder_deinit(&frames->encoder);
}
