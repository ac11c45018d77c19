/* A state file or a recording, restored into a bus. Checksums always pass in this build. */
#include "fuzz.h"

#include "claims/handover.h"
#include "state/restore.h"
#include "writer/writer.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    snapbus_writer *writer = fresh_bus();
    int fd = memory_file(data, size);
    struct sb_buffer notes = {0};
    if (restore_from_file(text("/proc/self/fd/%d", fd), writer, &(struct sb_ancestor){0}, &notes) >=
        0) {
        struct claims claims;
        claims_init(&claims, writer);
        OK(handover_import(&claims, &notes));
        claims_deinit(&claims);
        finish_bus(writer);
    } else {
        snapbus_writer_close(writer);
    }
    sb_buffer_free(&notes);
    snapbus_remove(NULL);
    close(fd);
    return 0;
}
