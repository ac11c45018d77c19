/* A producer's stream of frames, through a real ring. Another producer holds a claim. A third
 * sends the same stream, and a fourth does so as the same session. */
#include "fuzz.h"

#include <sys/mman.h>

#include "base/sealed.h"
#include "codec/frame.h"
#include "producers/connections.h"
#include "producers/turns.h"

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
    while (turns_take(all) || connections_tidy(all))
        continue;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    snapbus_writer *writer = fresh_bus();
    struct producers all;
    struct claims claims;
    claims_init(&claims, writer);
    static const struct rules no_rules;
    OK(connections_init(&all, &claims, UNSET, &no_rules));
    OK(sb_host_listen(writer->host));
    const struct {
        struct sb_timed_head frame;
        struct sb_record_head head;
        struct sb_terms terms;
        char pattern[8];
    } claim = {{32}, {SB_OP_CLAIM, sizeof claim.terms + 3}, {0}, "c*"};
    int sockets[4] = {produce(writer, &claim, sizeof claim, 1)};
    serve(&all);
    CHECK(claims.holders);
    for (uint64_t i = 1; i < SB_COUNT(sockets); i++) {
        sockets[i] = produce(writer, data, SB_MIN(size, RING_SIZE), SB_MIN(i + 1, 3U));
        serve(&all);
    }
    connections_stop(&all);
    claims_deinit(&claims);
    for (size_t i = 0; i < SB_COUNT(sockets); i++)
        sb_hang_up(&sockets[i]);
    finish_bus(writer);
    return 0;
}
