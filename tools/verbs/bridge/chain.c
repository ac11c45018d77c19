#include "verbs/bridge/chain.h"

static bool continues(const struct chain *chain, const struct wire_head *head)
{
    const struct wire_head *applied = &chain->applied;
    uint64_t before = head->kind == WIRE_DELTA ? head->previous : head->generation;
    return chain->has_state && head->exporter == applied->exporter &&
           head->bus_id == applied->bus_id && head->stream == applied->stream &&
           before == applied->generation;
}

/* Returns 1 once the frame is whole. */
static int join(struct chain *chain, const struct wire_head *head, const uint8_t *chunk,
                size_t size)
{
    bool was_joining = chain->is_joining;
    chain->is_joining = false;
    chain->joining.chunk++;
    if (!head->chunk) {
        chain->joining = *head;
        sb_buffer_consume(&chain->records, chain->records.size);
    } else if (!was_joining || memcmp(head, &chain->joining, sizeof *head) != 0) {
        chain->has_state = false;
        return 0;
    }
    if (size > head->size - chain->records.size)
        return sb_fail(EBADMSG, "a frame is longer than it says");
    int r = sb_buffer_append(&chain->records, chunk, size);
    if (r < 0)
        return r;
    chain->is_joining = chain->records.size < head->size;
    return !chain->is_joining;
}

int chain_take(struct chain *chain, struct mirror *mirror, const struct wire_head *head,
               const uint8_t *chunk, size_t size)
{
    if (head->kind != WIRE_FULL && !continues(chain, head))
        chain->has_state = false;
    if (head->kind != WIRE_FULL && (head->kind != WIRE_DELTA || !chain->has_state)) {
        chain->is_joining = false;
        return 0;
    }
    int r = mirror_check_size(mirror, head->size);
    if (r == 0)
        r = join(chain, head, chunk, size);
    if (r <= 0)
        return r;
    struct remote_frame frame = {sb_records_in(&chain->records), head->kind == WIRE_FULL,
                                 .bus_id = head->bus_id};
    r = mirror_apply(mirror, &frame);
    chain->applied = *head;
    chain->has_state = r == 0;
    return r;
}

void chain_deinit(struct chain *chain)
{
    sb_buffer_free(&chain->records);
    *chain = (struct chain){0};
}
