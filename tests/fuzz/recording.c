/* A recording, read from its start and after a seek. Checksums always pass in this build. */
#include "fuzz.h"

#include "stream/playback.h"

static void read_items(struct sb_playback *playback)
{
    struct snapbus_item item;
    while (sb_playback_next_frame(playback) > 0) {
        for (struct sb_gap gap; sb_playback_next_gap(playback, &gap);)
            CHECK(strlen(gap.key) <= SB_STREAM_KEY_MAX);
        int r = sb_playback_next_item(playback, &item);
        for (; r > 0; r = sb_playback_next_item(playback, &item)) {
            CHECK(strlen(item.key) <= SB_STREAM_KEY_MAX);
            if (!(item.info.flags & SNAPBUS_DELETED) && item.info.size < 4096)
                check_printing(&item);
        }
        if (r < 0)
            return;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int fd = memory_file(data, size);
    for (int64_t from_ns = 0; from_ns < 20; from_ns += 10) {
        struct sb_playback playback;
        if (sb_playback_open(&playback, text("/proc/self/fd/%d", fd)) == 0 &&
            sb_playback_jump(&playback, from_ns) == 0)
            read_items(&playback);
        CHECK(playback.archive.frame.capacity <= 4 * (SB_EXPANSION_MAX * size + (1 << 20)));
        sb_timeline_find(&playback.timeline, playback.start_ns, from_ns);
        sb_playback_close(&playback);
    }
    close(fd);
    return 0;
}
