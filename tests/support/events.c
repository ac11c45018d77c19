#include "support/events.h"

static const char *word_for(const struct snapbus_event *event)
{
    if (event->kind == SNAPBUS_EVENT_STATE)
        return "state";
    if (event->kind == SNAPBUS_EVENT_DELETE)
        return text("-%s", event->key);
    if (event->kind == SNAPBUS_EVENT_GAP && event->key)
        return text("gap(%s@%" PRIu64 ")", event->key, event->info.version);
    if (event->kind == SNAPBUS_EVENT_GAP)
        return text("gap(%" PRIu64 "-%" PRIu64 ")", event->gap_start, event->generation);
    EQ(((const char *)event->value)[event->info.size], 0);
    return text("%s%s=%" PRIu64, event->key, event->flags & SNAPBUS_RETYPED ? ":" : "",
                payload_check(event->value, event->info.size));
}

const char *drain(snapbus_feed *feed)
{
    static char words[4096];
    size_t size = 0;
    const struct snapbus_event *event;
    while (OK(snapbus_feed_next(feed, &event, 0))) {
        const char *end = event->flags & SNAPBUS_ENDS_COMMIT ? " | " : " ";
        size += (size_t)snprintf(words + size, sizeof words - size, "%s%s", word_for(event), end);
        CHECK(size < sizeof words);
    }
    words[size - (size > 0)] = '\0';
    return words;
}
