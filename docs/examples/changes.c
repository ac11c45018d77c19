#include <err.h>
#include <inttypes.h>
#include <snapbus.h>
#include <stdio.h>

int main(void)
{
    const char *patterns[] = {"robot/*"};
    struct snapbus_reader_options options = {sizeof options, SNAPBUS_LAZY | SNAPBUS_FOLLOW};
    snapbus_reader *reader;
    snapbus_feed *feed;
    const struct snapbus_event *event;
    if (snapbus_reader_open(NULL, &options, &reader) < 0 ||
        snapbus_feed_open(reader, patterns, 1, NULL, &feed) < 0)
        errx(1, "%s", snapbus_error());
    while (snapbus_feed_next(feed, &event, SNAPBUS_FOREVER) > 0) {
        if (event->kind == SNAPBUS_EVENT_STATE)
            puts("forget every key");
        else if (event->kind == SNAPBUS_EVENT_GAP)
            puts("changes were lost");
        else if (event->kind == SNAPBUS_EVENT_DELETE)
            printf("%s was deleted\n", event->key);
        else if (event->kind == SNAPBUS_EVENT_PUT)
            printf("%s has version %" PRIu64 "\n", event->key, event->info.version);
        if (event->flags & SNAPBUS_ENDS_COMMIT)
            fflush(stdout);
    }
    errx(1, "%s", snapbus_error());
}
