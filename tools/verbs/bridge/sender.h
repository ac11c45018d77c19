/* The exporter's end of one importer's delivery.
 *
 * It makes a frame only when the window has room for one. So nothing waits in a queue, and a slow
 * importer gets the newest state. Bytes stay here until they are acknowledged, also while the
 * connection is lost. They are sent again only when the importer has seen that they are missing.
 */
#pragma once

#include "verbs/bridge/frames.h"
#include "verbs/bridge/window.h"

struct sender {
    struct wire_head head; /* what each message starts from */
    struct topic topic;
    struct frames content;
    struct window window;
    void *compressor;
    struct sb_buffer packed;

    /* Offsets in the stream: start <= acknowledged <= sent <= start + stream.size. */
    struct sb_buffer stream;
    uint64_t start;
    uint64_t acknowledged;
    uint64_t sent;
    uint64_t reached; /* the highest that `sent` has been */
    uint64_t asked;   /* `sent` after the last message that wanted an answer */
    uint64_t frame_ends[WINDOW_FRAMES_MOST];
    size_t frames;         /* those not acknowledged */
    size_t unasked_frames; /* those made since that message */

    int64_t heard_ns;
    int64_t beat_at_ns;
};

/* `call` is a wire_call, and then the importer's patterns. */
int sender_init(struct sender *sender, const struct source *source, uint64_t importer,
                const uint8_t *call, size_t size);
void sender_deinit(struct sender *sender);

/* Whether the importer lacks bytes that it has acknowledged, as after following another exporter.
 */
bool sender_is_outdated(const struct sender *sender, const struct wire_head *head);
void sender_take(struct sender *sender, const struct wire_head *head);

/* Sends what the window allows, and a heartbeat if one is due. */
int sender_send(struct sender *sender, struct source *source);

/* Whether it would send a change now. */
bool sender_has_room(const struct sender *sender);
