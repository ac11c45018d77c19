#include "verbs/bridge/wire.h"

#include <stdio.h>
#include <sys/random.h>

#include "base/clock.h"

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

int wire_read_session_head(const void *message, size_t size, struct session_head *head)
{
    if (size >= sizeof *head)
        memcpy(head, message, sizeof *head);
    if (size < sizeof *head || head->magic != SESSION_MAGIC || !head->importer)
        return sb_fail(EBADMSG, "a message on the subject is not from a snapbus bridge");
    return 0;
}

uint64_t wire_new_id(void)
{
    uint64_t id = 0;
    while (!id)
        if (getrandom(&id, sizeof id, 0) < 0 && errno != EINTR)
            id = (uint64_t)sb_clock_ns(CLOCK_REALTIME);
    return id;
}

struct topic wire_topic_to(uint64_t importer)
{
    struct topic topic;
    snprintf(topic.text, sizeof topic.text, TOPIC_TO "%016" PRIx64, importer);
    return topic;
}
