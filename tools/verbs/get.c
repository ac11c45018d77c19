#include "support/bus.h"
#include "values/listing.h"
#include "values/print.h"
#include "verbs/verbs.h"

static int run(const struct command *command)
{
    struct view view;
    const struct snapbus_item *item = NULL;
    command_exclude(command, "raw", "json");
    int r = view_open_key(&view, command, &item);
    if (r == 0 && flag_text(command, "raw")) {
        fwrite(item->value, 1, item->info.size, stdout);
    } else if (r == 0 && flag_text(command, "json")) {
        print_slot(stdout, item, view.status.wall_offset_ns);
        putchar('\n');
    } else if (r == 0) {
        print_plain(stdout, item, SIZE_MAX);
        putchar('\n');
        if (item->info.flags & SNAPBUS_STALE)
            sb_log("the value is stale: older than %s",
                   sb_format_duration((double)item->max_age_ns).text);
    }
    view_close(&view);
    return r;
}

const struct verb get_verb = {
    .name = "get",
    .operands = "KEY",
    .summary = "Print a key's value",
    .details = "Control characters are escaped, and bytes are in hexadecimal.",
    .examples = "  snapbus get robot/mode\n"
                "  snapbus get robot/pose --json | jq .version\n"
                "  snapbus get map --raw >map.png",
    .least = 1,
    .most = 1,
    .run = run,
    .flags = {{"raw", NULL, "the exact bytes, and nothing else"},
              {"json", NULL, "with its type, version and time"}},
};
