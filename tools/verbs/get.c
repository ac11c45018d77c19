#include "support/bus.h"
#include "values/listing.h"
#include "values/print.h"
#include "verbs/verbs.h"

static int print_value(const struct command *command, const struct snapbus_item *item)
{
    const char *path = flag_text(command, "field");
    struct snapbus_part part;
    int r = item_open(item, &part);
    if (r < 0)
        return r;
    if (path && snapbus_part_find(&part, path, &part) < 0)
        return sb_fail(EINVAL, "key '%s': %s", item->key, snapbus_error());
    if (flag_text(command, "raw")) {
        const struct snapbus_layout *element = part.layout->child;
        if (element && (part.layout->kind == SNAPBUS_KIND_ARRAY ? element : part.layout)->size == 0)
            return sb_fail(EINVAL, "that field has parts that vary, and so no bytes of its own");
        size_t varying = part.count * (element ? element->size : 1);
        fwrite(part.data, 1, part.layout->size ? part.layout->size : varying, stdout);
        return 0;
    }
    if (flag_text(command, "json"))
        print_part_json(stdout, &part);
    else
        print_part(stdout, &part, SIZE_MAX);
    putchar('\n');
    if (item->info.flags & SNAPBUS_STALE)
        sb_log("the value is stale: older than %s",
               sb_format_duration((double)item->max_age_ns).text);
    return 0;
}

static int run(const struct command *command)
{
    struct view view;
    const struct snapbus_item *item = NULL;
    bool is_whole = !flag_text(command, "field");
    command_exclude(command, "raw", "json");
    int r = view_open_key(&view, command, &item);
    if (r == 0 && is_whole && flag_text(command, "raw")) {
        fwrite(item->value, 1, item->info.size, stdout);
    } else if (r == 0 && is_whole && flag_text(command, "json")) {
        print_slot(stdout, item, view.status.wall_offset_ns);
        putchar('\n');
        r = item_open(item, &(struct snapbus_part){0});
    } else if (r == 0) {
        r = print_value(command, item);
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
                "  snapbus get joints --field header.stamp\n"
                "  snapbus get map --raw >map.png",
    .least = 1,
    .most = 1,
    .run = run,
    .flags = {{"raw", NULL, "the exact bytes, and nothing else"},
              {"json", NULL, "with its type, version and time"},
              {"field", "PATH", "only this part, such as pose.q[2]; with --json, only its value"}},
};
