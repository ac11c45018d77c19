#include "reader/staleness.h"

static void examine(snapbus_snapshot *snapshot, struct sb_member *member)
{
    const struct snapbus_item *item = &member->item;
    if (!member->position || !item->max_age_ns || !item->info.time_ns ||
        member->stale_version == item->info.version)
        return;
    if (!sb_staleness(item->info.time_ns, item->max_age_ns, snapshot->now_ns)) {
        int64_t age_ns = SB_MAX(sb_time_subtract(snapshot->now_ns, item->info.time_ns), 0);
        int64_t at_ns = sb_deadline_ns(snapshot->now_ns + 1, item->max_age_ns - age_ns);
        snapshot->stale_at_ns = SB_MIN(snapshot->stale_at_ns, at_ns);
        return;
    }
    sb_members_touch(&snapshot->members, member);
    member->stale_version = item->info.version;
    member->turned_stale = true;
    snapshot->members.rearranged = true;
    snapshot->stale_count++;
}

/* All members are looked at only when one may be due. */
void sb_snapshot_notice_stale(snapbus_snapshot *snapshot)
{
    const struct sb_buffer *list = &snapshot->members.touched;
    snapshot->stale_count = 0;
    snapshot->change_count = 0;
    for (size_t i = 0; i < sb_member_count(list); i++)
        snapshot->change_count += sb_member_has_changed(sb_member_list(list)[i]);
    if (snapshot->now_ns >= snapshot->stale_at_ns) {
        snapshot->stale_at_ns = INT64_MAX;
        list = &snapshot->members.present;
    }
    for (size_t i = 0; i < sb_member_count(list); i++)
        examine(snapshot, sb_member_list(list)[i]);
}
