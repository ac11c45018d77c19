/* Damage to a real region, which is then read and taken over. The input is a list of patches, each
 * an index into the region's words that are not zero, a distance from that, and a new byte. */
#include "fuzz.h"

#include <fcntl.h>

#include "support/inspect.h"
#include "writer/writer.h"

static uint64_t original[(256 << 10) / 8];
static size_t original_size;
static uint32_t places[SB_COUNT(original)];
static size_t place_count;

static void make_original(void)
{
    snapbus_writer *writer = fresh_bus();
    for (uint64_t i = 0; i < 12; i++) {
        OK(stage(writer, text("k%" PRIu64, i % 5), 24 + 16 * i, i));
        OK(snapbus_commit(writer));
    }
    erase(writer, "k1");
    OK(sb_host_listen(writer->host, false));
    original_size = (size_t)OK(pread(writer->host->fd, original, sizeof original, 0));
    finish_bus(writer);
    for (uint32_t i = 0; i < original_size / 8; i++)
        if (original[i])
            places[place_count++] = 8 * i;
}

static void read_everything(snapbus_reader *reader)
{
    snapbus_snapshot *snapshot = SNAPSHOT(reader, "*");
    snapbus_key *key = open_key(reader, "k2");
    struct snapbus_info info = {0};
    char value[256];
    snapbus_reader_status(reader, &(struct snapbus_status){sizeof(struct snapbus_status)});
    /* A snapshot takes a second to give up on some kinds of damage. */
    if (inspect_integrity(reader) >= 0 && snapbus_snapshot_refresh(snapshot) >= 0)
        for (size_t i = 0; i < snapbus_snapshot_count(snapshot); i++)
            check_printing(snapbus_snapshot_item(snapshot, i));
    if (snapbus_read(key, value, sizeof value, &info) == 0) {
        snapbus_read_version(key, info.version - 1, value, sizeof value, NULL);
        snapbus_read_at(key, info.time_ns, value, sizeof value, NULL);
        snapbus_read_newer(key, info.version - 1, value, sizeof value, NULL);
    }
    release(key);
    release(snapshot);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!original_size)
        make_original();
    int fd = OK(open(bus_file(""), O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
    EQ(write(fd, original, original_size), original_size);
    for (; size >= 4; data += 4, size -= 4)
        EQ(pwrite(fd, data + 3, 1, places[(data[0] | data[1] << 8) % place_count] + data[2] % 32),
           1);
    if (size == 3)
        OK(ftruncate(fd, data[0] << 8 | data[1]));
    close(fd);

    snapbus_reader *reader;
    if (snapbus_reader_open(NULL, NULL, &reader) == 0)
        read_everything(reader);
    snapbus_reader_close(reader);

    snapbus_writer *writer;
    if (sb_writer_open_unserved(NULL, NULL, &writer) == 0) {
        stage(writer, "k2", 512, 1);
        stage(writer, "new", 24, 1);
        snapbus_delete(writer, "k3");
        snapbus_commit(writer);
        snapbus_writer_close(writer);
    }
    unlink(bus_file(""));
    return 0;
}
