#include "support/history.h"
#include "support/bus.h"
#include "values/listing.h"
#include "verbs/verbs.h"

static int run(const struct command *command)
{
    struct view view;
    struct sb_buffer versions = {0};
    const struct snapbus_item *newest = NULL;
    int r = view_open_key(&view, command, &newest);
    if (r == 0)
        history_read(view.reader, view.bus_id, newest, UINT64_MAX, &versions);
    struct listing listing = {.now_ns = sb_now_ns(), .has_writers = true};
    for (size_t i = history_count(&versions); i--;)
        listing_add(&listing, history_at(&versions, i));
    if (r == 0 && !flag_text(command, "json"))
        print_table(&listing);
    for (size_t i = 0; flag_text(command, "json") && i < listing_count(&listing); i++) {
        print_slot(stdout, listing_item(&listing, i), view.status.wall_offset_ns);
        putchar('\n');
    }
    listing_deinit(&listing);
    history_free(&versions);
    view_close(&view);
    return r;
}

const struct verb history_verb = {
    .name = "history",
    .operands = "KEY",
    .summary = "Print the versions that a key still holds, the oldest first",
    .details = "A key holds as many as its depth, which put --depth sets.",
    .examples = "  snapbus history robot/pose\n"
                "  snapbus history robot/pose --json | jq .value.x",
    .least = 1,
    .most = 1,
    .run = run,
    .flags = {{"json", NULL, "a slot of JSON a line"}},
};
