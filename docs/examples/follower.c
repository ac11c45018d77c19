#include <err.h>
#include <errno.h>
#include <snapbus.h>
#include <stdio.h>

int main(void)
{
    const char *patterns[] = {"robot/*"};
    struct snapbus_reader_options lazy = {.struct_size = sizeof lazy, .flags = SNAPBUS_LAZY};
    snapbus_reader *reader;
    snapbus_snapshot *snapshot;
    snapbus_watch *watch;
    if (snapbus_reader_open(NULL, &lazy, &reader) < 0 ||
        snapbus_snapshot_open(reader, patterns, 1, NULL, &snapshot) < 0 ||
        snapbus_watch_open(reader, patterns, 1, NULL, &watch) < 0)
        errx(1, "%s", snapbus_error());
    for (;;) {
        if (snapbus_watch_wait(watch, SNAPBUS_FOREVER) == -ESTALE)
            snapbus_reader_reopen(reader); /* the bus has appeared, or was created again */
        int changes = snapbus_snapshot_refresh(snapshot);
        for (int i = 0; i < changes; i++) {
            const struct snapbus_item *item = snapbus_snapshot_change(snapshot, i);
            printf("%s %s\n", item->key, item->info.flags & SNAPBUS_DELETED ? "went" : "changed");
        }
        fflush(stdout);
    }
}
