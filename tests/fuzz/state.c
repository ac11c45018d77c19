/* A state file or a recording, restored into a bus. Checksums always pass in this build. */
#include "fuzz.h"

#include "../../daemon/state.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    snapbus_writer *writer = fresh_bus();
    int fd = memory_file(data, size);
    if (state_load(text("/proc/self/fd/%d", fd), writer) >= 0)
        finish_bus(writer);
    else
        snapbus_writer_close(writer);
    snapbus_remove(NULL);
    close(fd);
    return 0;
}
