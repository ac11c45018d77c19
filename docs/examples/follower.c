#include <err.h>
#include <errno.h>
#include <inttypes.h>
#include <snapbus.h>
#include <stdio.h>

int main(void)
{
    const char *patterns[] = {"robot/*"};
    /* The bus need not exist yet, and may be removed and created again. */
    struct snapbus_reader_options options = {sizeof options, SNAPBUS_LAZY | SNAPBUS_FOLLOW};
    snapbus_reader *reader;
    snapbus_snapshot *snapshot;
    snapbus_watch *watch;
    if (snapbus_reader_open(NULL, &options, &reader) < 0 ||
        snapbus_snapshot_open(reader, patterns, 1, NULL, &snapshot) < 0 ||
        snapbus_watch_open(reader, patterns, 1, NULL, &watch) < 0)
        errx(1, "%s", snapbus_error());
    while (snapbus_watch_wait(watch, SNAPBUS_FOREVER) > 0) {
        int changes = snapbus_snapshot_refresh(snapshot);
        if (changes < 0 && changes != -ENOENT)
            warnx("%s", snapbus_error());
        for (int i = 0; i < changes; i++) {
            const struct snapbus_item *item = snapbus_snapshot_change(snapshot, i);
            if (item->info.flags & SNAPBUS_DELETED)
                printf("%s was deleted\n", item->key);
            else
                printf("%s has version %" PRIu64 "\n", item->key, item->info.version);
        }
        fflush(stdout);
    }
    errx(1, "%s", snapbus_error());
}
