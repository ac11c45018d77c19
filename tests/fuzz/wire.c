/* Messages to a bridge's importer, each after a length byte. It may write only under "far/a". */
#include "fuzz.h"

#include "verbs/bridge/receiver.h"
#include "writer/writer.h"

static void take_messages(struct mirror *mirror, const uint8_t *data, size_t size)
{
    struct receiver receiver = {0};
    int r = 0;
    for (size_t at = 0; r >= 0 && at < size; at += 1 + data[at]) {
        const uint8_t *message = data + at + 1;
        size_t length = SB_MIN(data[at], size - at - 1);
        struct wire_head head;
        if (wire_read_head(message, length, &head) == 0)
            r = receiver_take(&receiver, mirror, &head, message + sizeof head,
                              length - sizeof head);
    }
    receiver_deinit(&receiver);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    snapbus_writer *writer = fresh_bus();
    struct mirror mirror = {.stager.writer = writer,
                            .prefix = "far/",
                            .link_key = "far/al",
                            .note_key = "far/an",
                            .routes_key = "far/ar",
                            .frame_limit = 4096};
    OK(sb_filter_init(&mirror.filter, (const char *[]){"a*"}, 1));
    OK(sb_host_listen(writer->host));
    put(writer, "far/b", 7);
    mirror.reader = READER();
    take_messages(&mirror, data, size);

    snapbus_snapshot *snapshot = SNAPSHOT(mirror.reader, "*");
    OK(snapbus_snapshot_refresh(snapshot));
    EQ(get(mirror.reader, "far/b"), 7);
    for (size_t i = 0; i < snapbus_snapshot_count(snapshot); i++) {
        const char *key = snapbus_snapshot_item(snapshot, i)->key;
        CHECK(strcmp(key, "far/b") == 0 || strncmp(key, "far/a", 5) == 0);
    }
    release(mirror.reader);
    snapbus_slot_close(mirror.note);
    stager_forget(&mirror.stager);
    sb_items_deinit(&mirror.items);
    sb_filter_deinit(&mirror.filter);
    finish_bus(writer);
    return 0;
}
