/* Messages to a bridge's importer, each after a length byte. It may write only under "far/a". */
#include "fuzz.h"

#include "verbs/bridge/mirror.h"
#include "verbs/bridge/wire.h"
#include "writer/writer.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct mirror mirror = {.decoder.writer = fresh_bus(), .prefix = "far/", .link_key = "far/al"};
    snapbus_writer *writer = mirror.decoder.writer;
    struct assembly assembly = {0};
    OK(sb_filter_init(&mirror.filter, (const char *[]){"a*"}, 1));
    OK(sb_host_listen(writer->host, false));
    put(writer, "far/b", 7);

    for (size_t at = 0; at < size; at += 1 + data[at]) {
        const uint8_t *message = data + at + 1;
        size_t length = SB_MIN(data[at], size - at - 1);
        struct wire_head head;
        if (wire_read_head(message, length, &head) < 0 ||
            assembly_add(&assembly, &head, message + sizeof head, length - sizeof head, 4096) <= 0)
            continue;
        const uint8_t *records = assembly.records.data;
        if (mirror_apply(&mirror, head.kind % 3,
                         (struct sb_records){records, records + assembly.records.size}) < 0)
            break;
    }

    snapbus_reader *reader = READER();
    snapbus_snapshot *snapshot = SNAPSHOT(reader, "*");
    OK(snapbus_snapshot_refresh(snapshot));
    EQ(get(reader, "far/b"), 7);
    for (size_t i = 0; i < snapbus_snapshot_count(snapshot); i++) {
        const char *key = snapbus_snapshot_item(snapshot, i)->key;
        CHECK(strcmp(key, "far/b") == 0 || strncmp(key, "far/a", 5) == 0);
    }
    release(reader);
    sb_decoder_deinit(&mirror.decoder);
    sb_filter_deinit(&mirror.filter);
    sb_buffer_free(&assembly.records);
    finish_bus(writer);
    return 0;
}
