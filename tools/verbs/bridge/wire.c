#include "verbs/bridge/wire.h"

#include <string.h>

int wire_read_head(const void *message, size_t size, struct wire_head *head)
{
    *head = (struct wire_head){0};
    if (size)
        memcpy(head, message, SB_MIN(size, sizeof *head));
    if (head->magic != WIRE_MAGIC)
        return sb_fail(EBADMSG, "a message on the subject is not from a snapbus bridge");
    if (head->protocol != WIRE_PROTOCOL)
        return sb_fail(EPROTONOSUPPORT,
                       "an exporter speaks protocol %u, and this bridge protocol %d",
                       head->protocol, WIRE_PROTOCOL);
    if (size < sizeof *head || head->kind < WIRE_FULL || head->kind > WIRE_END || !head->exporter)
        return sb_fail(EBADMSG, "a message on the subject is malformed");
    return 0;
}

int assembly_add(struct assembly *assembly, const struct wire_head *head, const void *chunk,
                 size_t size, uint64_t limit)
{
    struct sb_buffer *records = &assembly->records;
    bool follows = assembly->open;
    assembly->open = false;
    assembly->head.chunk++;
    if (!head->chunk) {
        assembly->head = *head;
        sb_buffer_consume(records, records->size);
    } else if (!follows || memcmp(head, &assembly->head, sizeof *head) != 0) {
        return sb_fail(EPIPE, "a part of a frame was lost");
    }
    if (head->size > limit)
        return sb_fail(EMSGSIZE, "a frame of %" PRIu64 " bytes is too large for this bus",
                       head->size);
    if (size > head->size - records->size)
        return sb_fail(EBADMSG, "a frame is longer than it says");
    int r = sb_buffer_append(records, chunk, size);
    assembly->open = r == 0 && records->size < head->size;
    if (r < 0)
        return r;
    return !assembly->open;
}
