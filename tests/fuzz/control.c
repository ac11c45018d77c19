/* Control messages to a daemon's socket. Each is a length byte, a byte of choices, and its bytes.
 */
#include "fuzz.h"

#include <sys/mman.h>
#include <sys/socket.h>

#include "base/sealed.h"
#include "producers/connections.h"
#include "producers/turns.h"

enum { SECOND_CLIENT = 1, AS_IT_IS = 2, WITH_RING = 4, WITH_FILE = 8 };

static void send_one(int socket, const struct sb_region *region, uint8_t choices,
                     const uint8_t *bytes, size_t size)
{
    if (choices & AS_IT_IS || size < 2) {
        send(socket, bytes, size, MSG_NOSIGNAL | MSG_DONTWAIT);
        return;
    }
    struct sb_packet packet = {.message = {.kind = bytes[0], .value = (int8_t)bytes[1]},
                               .text = (char *)bytes + 2,
                               .text_size = size - 2};
    if (choices & WITH_RING) {
        void *ring;
        size_t ring_size = (size_t)SB_RING_HEAD * (1 + choices / 16);
        packet.fds[packet.fd_count++] = OK(sb_sealed_memory("ring", ring_size, &ring));
        memcpy(ring, bytes + 2, size - 2);
        ((struct sb_ring *)ring)->session = bytes[1];
        munmap(ring, ring_size);
    }
    if (choices & WITH_FILE)
        packet.fds[packet.fd_count++] = memory_file(bytes, size);
    sb_request(socket, region, &packet);
    sb_packet_close_fds(&packet);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int descriptors = count_descriptors(getpid());
    snapbus_writer *writer = fresh_bus();
    struct sb_region *region = &writer->store.region;
    struct producers all;
    struct claims claims;
    claims_init(&claims, writer);
    static const struct rules no_rules;
    OK(connections_init(&all, &claims, UNSET, &no_rules));
    OK(sb_host_listen(writer->host));
    int sockets[2];
    for (int i = 0; i < 2; i++)
        sockets[i] = OK(sb_connect(&writer->host->paths, region));
    for (size_t at = 0; at + 2 <= size; at += 2 + data[at]) {
        int socket = sockets[data[at + 1] & SECOND_CLIENT];
        send_one(socket, region, data[at + 1], data + at + 2, SB_MIN(data[at], size - at - 2));

        sb_host_dispatch(writer->host);
        turns_take(&all);
        connections_tidy(&all);
        put(writer, "a/b", at);
        sb_await_reply(socket, 0, 0, NULL, 0);
    }
    connections_stop(&all);
    claims_deinit(&claims);
    sb_hang_up(&sockets[0]);
    sb_hang_up(&sockets[1]);
    finish_bus(writer);
    EQ(count_descriptors(getpid()), descriptors);
    return 0;
}
