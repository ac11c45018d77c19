#include "scenario.h"

#include "owner/commit.h"
#include "reader/reader.h"

void prepare_process(void)
{
    failure_hook = weak_fail;
}

void share_region(const struct sb_region *region, size_t heap_bytes)
{
    weak_share(region->header, offsetof(struct sb_header, ancestor_count), 8);
    weak_share(region->log, region->log_size, 8);
    weak_share(region->buckets, (region->bucket_mask + 1) * sizeof *region->buckets, 8);
    weak_share(region->entries, region->max_slots * sizeof *region->entries, 8);
    weak_share(sb_region_at(region, region->heap_offset), heap_bytes, 8);
}

snapbus_writer *open_small_bus(const char *name)
{
    snapbus_writer *writer;
    prepare_process();
    OK(sb_writer_open_unserved(
        name, OPTIONS(writer, .size = 1 << 16, .max_slots = 4, .log_size = SB_LOG_LEAST), &writer));
    writer->store.region.log_size = SMALL_LOG;
    sb_log_reset(&writer->store.log, &writer->store.region);
    sb_commit_show(&writer->store, 0);
    OK(sb_host_listen(writer->host));
    sb_host_announce(writer->host);
    return writer;
}

snapbus_reader *read_small_bus(const char *name)
{
    snapbus_reader *reader;
    OK(snapbus_reader_open(name, NULL, &reader));
    reader->region.log_size = SMALL_LOG;
    return reader;
}
