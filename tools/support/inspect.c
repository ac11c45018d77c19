#include "support/inspect.h"

#include "reader/reader.h"
#include "support/terminal.h"
#include "support/types.h"

struct name {
    char key[SNAPBUS_KEY_MAX + 1];
    char type[SNAPBUS_TYPE_MAX + 1];
};

static void copy_name(const struct sb_view *view, struct name *name)
{
    sb_copy_text(name->key, view->block->key, view->key_size);
    sb_copy_text(name->type, view->type, view->type_size);
}

static void print_part(const char *name, uint64_t from, uint64_t to, const char *content)
{
    printf("%-8s %12" PRIu64 " %12" PRIu64 "  %s\n", name, from, to - from, content);
}

void inspect_layout(const snapbus_reader *reader)
{
    const struct sb_region *region = &reader->region;
    uint64_t backed = sb_atomic_load(&region->header->backed, relaxed);
    printf("format %d, bus id %016" PRIx64 "\n\n%-8s %12s %12s  HOLDS\n", SB_REGION_FORMAT,
           region->bus_id, "PART", "OFFSET", "SIZE");
    print_part("header", 0, SB_HEADER_SIZE, "counters");
    uint64_t index = sb_region_offset(region, region->buckets);
    uint64_t entries = sb_region_offset(region, region->entries);
    print_part("log", SB_HEADER_SIZE, index, "recent commits");
    print_part("index", index, entries, count_text(region->bucket_mask + 1, "bucket"));
    print_part("entries", entries, region->heap_offset, count_text(region->max_slots, "slot"));
    print_part("heap", region->heap_offset, backed, "blocks and types");
    print_part("unbacked", backed, region->length, "nothing yet");

    printf("\n%8s %11s %12s %10s %10s %6s %10s  KEY\n", "ENTRY", "INCARNATION", "BLOCK", "CAPACITY",
           "STRIDE", "DEPTH", "HEAD");
    for (uint32_t entry = 0; entry < sb_region_entry_count(region) && !ferror(stdout); entry++) {
        struct sb_view view;
        struct name name;
        int r = sb_view_open(region, entry, SB_NEWEST, &view);
        if (r < 0)
            printf("%8u %s\n", entry, r == -EAGAIN ? "is changing" : "is damaged");
        if (r < 0 || !view.block)
            continue;
        copy_name(&view, &name);
        printf("%8u %11" PRIu64 " %12" PRIu64 " %10u %10u %6u %10" PRIu64 "  %s\n", entry,
               view.incarnation, sb_region_offset(region, view.block), view.cells.capacity,
               view.cells.stride, view.cells.mask + 1, sb_atomic_load(&view.block->head, relaxed),
               escaped(name.key));
    }
}

static const char *fault_of(const struct sb_region *region, const struct sb_view *view)
{
    struct name name;
    struct sb_view found;
    struct snapbus_info info;
    copy_name(view, &name);
    if (sb_key_check(name.key) != (int)view->key_size)
        return "its key is not valid";
    const snapbus_type *type = type_find(name.type);
    if (!type || (snapbus_type_layout(type)->size &&
                  snapbus_type_layout(type)->size != view->cells.capacity))
        return "its type is not valid";
    int r = sb_view_find(region, sb_pattern_of_key(name.key, view->key_size),
                         sb_key_hash(region->bus_id, name.key, view->key_size), &found);
    if (r != -EAGAIN && (r < 0 || found.entry != view->entry))
        return "the index does not lead to it";
    uint64_t head = sb_atomic_load(&view->block->head, acquire);
    if (!sb_view_newest(region, view, SB_NEWEST, &info) &&
        head == sb_atomic_load(&view->block->head, acquire))
        return "its newest value is missing";
    return NULL;
}

int inspect_integrity(const snapbus_reader *reader)
{
    const struct sb_region *region = &reader->region;
    int keys = 0;
    for (uint32_t entry = 0; entry < sb_region_entry_count(region); entry++) {
        struct sb_view view;
        int r = sb_view_open(region, entry, SB_NEWEST, &view);
        if (r == -EBADMSG)
            return sb_fail(EBADMSG, "entry %u is damaged: its block is impossible", entry);
        if (r < 0 || !view.block)
            continue;
        const char *fault = fault_of(region, &view);
        if (fault && view.reusable && sb_view_intact(&view))
            return sb_fail(EBADMSG, "entry %u is damaged: %s", entry, fault);
        keys++;
    }
    return keys;
}

void inspect_bus_ids(const snapbus_reader *reader, uint64_t *ids, size_t count)
{
    const struct sb_header *header = reader->region.header;
    uint64_t number = sb_atomic_load(&header->ancestor_count, relaxed);
    uint64_t oldest = number - SB_MIN(number, (uint64_t)SB_ANCESTORS);
    memset(ids, 0, count * sizeof *ids);
    ids[0] = reader->region.bus_id;
    for (size_t found = 1; found < count && number > oldest;) {
        uint64_t id = header->ancestors[--number % SB_ANCESTORS][0];
        if (id != ids[found - 1])
            ids[found++] = id;
    }
}
