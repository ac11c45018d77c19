/* A producer's stream of frames, through a real ring, with and without a session. Another producer
 * holds a claim. */
#include "fuzz.h"

#include <sys/mman.h>

#include "../../daemon/connections.h"
#include "../../daemon/turns.h"
#include "base/sealed.h"
#include "codec/frame.h"

enum { RING_SIZE = 1 << 16 };

static int produce(snapbus_writer *writer, const void *stream, size_t size, uint64_t session)
{
    struct sb_region *region = &writer->store.region;
    struct sb_ring *ring;
    int socket = OK(sb_connect(&writer->host->paths, region));
    struct sb_packet request = {.message.kind = SB_RING, .fd_count = 1};
    request.fds[0] = OK(sb_sealed_memory("ring", SB_RING_HEAD + RING_SIZE, (void **)&ring));
    memcpy(sb_ring_data(ring), stream, size);
    ring->head = size;
    ring->wanted = session ? SB_FEATURE_SESSION : 0;
    ring->session = session;
    OK(sb_request(socket, region, &(struct sb_packet){.message.kind = SB_PRODUCE}));
    for (int i = 0; i < 2; i++)
        sb_host_dispatch(writer->host);
    OK(sb_request(socket, region, &request));
    sb_packet_close_fds(&request);
    munmap(ring, SB_RING_HEAD + RING_SIZE);
    return socket;
}

static void serve(struct producers *all)
{
    for (int i = 0; i < 4; i++)
        sb_host_dispatch(all->writer->host);
    while (turns_take(all))
        continue;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    snapbus_writer *writer = fresh_bus();
    struct producers all;
    struct claims claims;
    claims_init(&claims, writer->host);
    OK(connections_init(&all, writer, &claims, UINT64_MAX));
    OK(sb_host_listen(writer->host, true));
    const struct {
        uint64_t size;
        struct sb_record_head head;
        char pattern[8];
    } claim = {16, {SB_OP_CLAIM, 3}, "c*"};
    int first = produce(writer, &claim, sizeof claim, 0);
    serve(&all);
    CHECK(claims.holders);
    int second = produce(writer, data, SB_MIN(size, RING_SIZE), 0);
    serve(&all);
    int third = produce(writer, data, SB_MIN(size, RING_SIZE), 1);
    serve(&all);
    connections_stop(&all);
    claims_deinit(&claims);
    sb_hang_up(&first);
    sb_hang_up(&second);
    sb_hang_up(&third);
    finish_bus(writer);
    return 0;
}
