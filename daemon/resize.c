#include "resize.h"

#include "cli/log.h"
#include "cli/units.h"
#include "producers/connections.h"

int resize_init(struct resize *resize)
{
    resize->is_begun = false;
    return pager_init(&resize->pager);
}

void resize_cancel(struct resize *resize)
{
    if (!resize->is_begun)
        return;
    pager_cancel(&resize->pager);
    sb_replacement_end(&resize->move);
    resize->is_begun = false;
}

static void give_up(struct resize *resize)
{
    sb_log("the bus keeps its size and its slots: %s", snapbus_error());
    resize_cancel(resize);
}

/* A setting that is absent keeps what the bus has. */
static struct sb_measures wanted_measures(const struct bus *bus)
{
    const struct config *config = bus->config;
    struct sb_measures measures = sb_region_measures(sb_writer_region(bus->writer));
    if (config->size)
        measures.size = config->size;
    if (config->max_slots)
        measures.max_slots = (uint32_t)config->max_slots;
    if (config->log_size)
        measures.log_size = config->log_size;
    return measures;
}

bool resize_begin(struct resize *resize, struct bus *bus)
{
    const struct sb_host *host = sb_writer_host(bus->writer);
    const struct sb_region *region = sb_writer_region(bus->writer);
    struct sb_measures wanted = wanted_measures(bus);
    resize_cancel(resize);
    if (wanted.size == region->size && wanted.max_slots == region->max_slots &&
        wanted.log_size == region->log_size)
        return false;
    resize->is_begun = true;
    if (sb_move_begin(&resize->move, host, wanted) < 0) {
        give_up(resize);
        return false;
    }
    uint64_t length = sb_move_length(&resize->move, host);
    pager_start(&resize->pager, sb_replacement_region(&resize->move), resize->move.fd, length,
                length);
    return true;
}

int resize_finish(struct resize *resize, struct bus *bus, struct producers *producers)
{
    /* If the pager has failed, the copy takes its pages itself, or says why it cannot. */
    if (resize->pager.running)
        pager_finish(&resize->pager);
    if (sb_move_finish(&resize->move, sb_writer_host(bus->writer)) < 0) {
        give_up(resize);
        return 0;
    }
    saver_leave_region(&bus->saver);
    int r = connections_follow_move(producers);
    resize_cancel(resize);
    const struct sb_region *region = sb_writer_region(bus->writer);
    sb_log("resized the bus: %s, %u slots, and a log of %s",
           sb_format_size((double)region->size).text, region->max_slots,
           sb_format_size((double)region->log_size).text);
    return r;
}
