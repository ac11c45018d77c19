/* A reader that looks on while a writer begins, commits, and then ends or removes its bus. */
#include "reader/reader.h"
#include "scenario.h"

static snapbus_writer *writer;
static snapbus_slot *slot;
static snapbus_reader *reader;
static uint64_t epoch;      /* of the writer that begins */
static uint64_t generation; /* of its commit */

static void set_up_life(void)
{
    if (!writer) {
        writer = open_small_bus("life");
        OK(snapbus_declare(writer, "k", "u64", OPTIONS(slot, .depth = 2), &slot));
        reader = read_small_bus("life");
    }
    struct sb_header *header = writer->store.region.header;
    sb_host_withdraw(writer->host);
    OK(snapbus_publish(slot, &epoch, sizeof epoch));
    header->removed = 0;
    header->liveness = FUTEX_OWNER_DIED;
    epoch = header->epoch + 1;
    generation = header->generation + 1;
    share_region(&writer->store.region, 512);
    weak_alias(reader->region.header, header, reader->region.length);
}

static void live(void)
{
    struct sb_region *region = &writer->store.region;
    weak_store(&region->header->epoch, epoch, sizeof epoch, NULL);
    sb_host_announce(writer->host);
    OK(snapbus_publish(slot, &epoch, sizeof epoch));
    if (weak_random(2))
        sb_host_withdraw(writer->host);
    else
        sb_region_mark_removed(region);
}

static void look_on(void)
{
    const struct sb_region *region = &reader->region;
    uint64_t first_incarnation = weak_load(&region->entries[0].incarnation, 8, NULL);
    for (int i = 0; i < 6; i++) {
        uint64_t found = weak_random(2) ? sb_region_writer(region) : 0;
        CHECK(!found || found == epoch);

        struct snapbus_status status = {.struct_size = sizeof status};
        if (snapbus_reader_status(reader, &status) == 0 && !(status.flags & SNAPBUS_CRASHED)) {
            EQ(status.epoch, epoch);
            CHECK((status.flags & SNAPBUS_ALIVE) || status.generation == generation);
        }

        struct sb_view view;
        if (sb_view_open(region, 0, SB_NEWEST, &view) >= 0 && view.incarnation != first_incarnation)
            CHECK(weak_load(&region->header->removed, sizeof region->header->removed, NULL));
    }
}

const struct scenario life_scenario = {"life", set_up_life, {live, look_on}};
