#include "scenario.h"

void prepare_process(void)
{
    failure_hook = weak_fail;
}

void share_region(const struct sb_region *region, size_t heap_bytes)
{
    weak_share(region->header, offsetof(struct sb_header, ancestor_count), 8);
    weak_share(region->journal, (region->journal_mask + 1) * sizeof *region->journal, 8);
    weak_share(region->buckets, (region->bucket_mask + 1) * sizeof *region->buckets, 8);
    weak_share(region->entries, region->max_slots * sizeof *region->entries, 8);
    weak_share(sb_region_at(region, region->heap_offset), heap_bytes, 8);
}

snapbus_writer *open_small_bus(const char *name)
{
    snapbus_writer *writer;
    prepare_process();
    OK(sb_writer_open_unserved(name, OPTIONS(writer, .size = 1 << 16, .max_slots = 4), &writer));
    writer->store.region.journal_mask = 7;
    OK(sb_host_listen(writer->host, true));
    sb_host_announce(writer->host);
    return writer;
}
