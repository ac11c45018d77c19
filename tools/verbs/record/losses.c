#include "verbs/record/losses.h"

#define LOG_SIZE_MAX (UINT64_C(1) << 30)

enum { LARGE_VALUES_A_LOG = 64 };

void losses_note(struct losses *losses, const struct named_bus *bus,
                 const struct snapbus_event *gap)
{
    losses->gaps++;
    uint64_t commits = gap->generation + 1 - gap->gap_start;
    if (gap->key && gap->info.size >= losses->size) {
        stpcpy(losses->key, gap->key);
        losses->size = gap->info.size;
        losses->depth = gap->options->depth;
        losses->version = gap->info.version;
        losses->log_size = bus->status.log_size;
        losses->was_deleted = false;
    } else if (!gap->key && !gap->gap_start) {
        losses->replaced = bus;
    } else if (!gap->key && commits >= losses->commits) {
        losses->commits = commits;
        losses->lapped = bus;
    }
}

void losses_note_deletion(struct losses *losses, const struct snapbus_event *deletion)
{
    if (strcmp(deletion->key, losses->key) == 0)
        losses->was_deleted |= deletion->info.version < losses->version + losses->depth;
}

static void explain_lap(const struct losses *losses)
{
    uint64_t present = losses->lapped->status.log_size;
    uint64_t each = losses->logged_bytes / SB_MAX(losses->recorded_commits, 1U);
    uint64_t needed = SB_MAX(losses->commits * SB_MAX(each, 128U) * 5 / 4, 2 * present);
    sb_log("up to %" PRIu64
           " commits in a row left the log of bus '%s' before they were read: raise "
           "its log-size from %s to %s or more",
           losses->commits, losses->lapped->name, sb_format_size((double)present).text,
           sb_format_size((double)sb_power_of_two(SB_MIN(needed, LOG_SIZE_MAX))).text);
}

static void explain_lost_value(const struct losses *losses)
{
    uint64_t needed = sb_power_of_two((uint64_t)losses->size * LARGE_VALUES_A_LOG);
    if (losses->was_deleted)
        sb_log("'%s' was deleted or expired before its value of %s was read", losses->key,
               sb_format_size(losses->size).text);
    else
        sb_log("values of up to %s left their key's history before they were read: raise the depth "
               "of '%s' above %u",
               sb_format_size(losses->size).text, losses->key, losses->depth);
    if (needed <= losses->log_size)
        sb_log("the log left such values out, since the recorder was not connected or their "
               "commit was too large: a larger log-size helps with both");
    else if (needed <= LOG_SIZE_MAX)
        sb_log("while the recorder is connected, a log-size of %s or more keeps such values",
               sb_format_size((double)needed).text);
}

void losses_explain(const struct losses *losses, bool waited_for_disk)
{
    if (waited_for_disk)
        sb_log("the disk did not keep up: use --compress, --exclude or a faster disk");
    if (losses->lapped)
        explain_lap(losses);
    if (*losses->key)
        explain_lost_value(losses);
    if (losses->replaced)
        sb_log("bus '%s' was replaced, and commits before the new bus may be missing: a writer "
               "that takes the bus over, with no rm before it, leaves no gap",
               losses->replaced->name);
}
