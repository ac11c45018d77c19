#include "verbs/bridge/wire.h"

#include <stdio.h>
#include <sys/random.h>

#include "base/clock.h"

/* Protocol 1 also had messages with this magic, and with no number. */
#define UNNUMBERED_MAGIC 0x67646273U /* "sbdg" */

static int fail_protocol(unsigned theirs)
{
    if (theirs > WIRE_PROTOCOL)
        return sb_fail(
            EPROTONOSUPPORT,
            "refusing a bridge that speaks protocol %u, since this bridge speaks "
            "protocol %d: install that bridge's newer release of snapbus on this machine",
            theirs, WIRE_PROTOCOL);
    return sb_fail(EPROTONOSUPPORT,
                   "refusing a bridge that speaks protocol %u, since this bridge speaks "
                   "protocol %d: install snapbus %s on that bridge's machine",
                   theirs, WIRE_PROTOCOL, snapbus_version());
}

int wire_read_head(const void *message, size_t size, struct wire_head *head)
{
    *head = (struct wire_head){0};
    if (size >= offsetof(struct wire_head, flags))
        memcpy(head, message, SB_MIN(size, sizeof *head));
    if (head->magic == UNNUMBERED_MAGIC)
        return fail_protocol(1);
    if (head->magic != WIRE_MAGIC)
        return sb_fail(EBADMSG, "a message on the subject is not from a snapbus bridge");
    if (head->protocol != WIRE_PROTOCOL)
        return fail_protocol(head->protocol);
    if (size < sizeof *head || (!head->importer && !head->exporter))
        return sb_fail(EBADMSG, "a message on the subject is malformed");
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
