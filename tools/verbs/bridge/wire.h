/* The bridge's messages. docs/formats.md describes them.
 *
 * Each importer has a delivery: a stream of frames of its own, which it acknowledges. The exporter
 * also sends heartbeats to everybody on the subject. Those belong to no delivery.
 */
#pragma once

#include "base/buffer.h"

#define TOPIC_BEAT "out.beat"
#define TOPIC_PULL "pull"
#define TOPIC_TO "to." /* and the importer's id */

/* The keys of an importer are PREFIX_bridge/SUBJECT, and that with one of these endings. */
#define LINK_FOLDER "_bridge/"
#define LINK_DETAIL "/detail"
#define LINK_NOTE "/.imported" /* see imported.h */
#define LINK_ROUTES "/.routes" /* see routes.h */
#define LINK_PREFIX_MAX (SNAPBUS_KEY_MAX / 2 - 8)

/* The key under which a stream carries the source's routes. No such key is ever exported. */
#define WIRE_ROUTES_KEY LINK_FOLDER ".routes"

#define BEATS_TO_SILENCE 3 /* an exporter that has missed this many is gone */

/* Every protocol starts its messages with this magic and its number, so that any two bridges can
 * tell that they differ. */
#define WIRE_MAGIC 0x67646272U /* "rbdg" */
#define WIRE_PROTOCOL 2

#define WIRE_PATTERNS_MAX 2048 /* bytes; an importer with more asks for every key */

/* In the size of a frame in the stream. */
#define WIRE_COMPRESSED (UINT64_C(1) << 63)
#define WIRE_FULL (UINT64_C(1) << 62)

enum wire_flags {
    WIRE_ANSWER = 1 << 0,  /* answer this at once; from an importer, a wire_call follows */
    WIRE_CURRENT = 1 << 1, /* from an exporter: the stream up to here has the present state */
    WIRE_MISSING = 1 << 2, /* from an importer: the bytes from `offset` on were lost */
    WIRE_LEAVING = 1 << 3, /* the sender stops */
};

enum source_state { SOURCE_UNKNOWN, SOURCE_ABSENT, SOURCE_ALIVE, SOURCE_STOPPED, SOURCE_DEAD };

/* Bytes of the stream follow an exporter's. Times are on each side's own monotonic clock. */
struct wire_head {
    uint32_t magic;
    uint16_t protocol;
    uint16_t flags;
    uint64_t exporter; /* from an importer: 0 for any */
    uint64_t importer; /* 0 in a heartbeat for everybody */
    uint64_t stream;   /* random; 0 before the importer has one */
    uint64_t offset;   /* of the bytes that follow, or of the first that the importer lacks */
    int64_t sent_ns;
    int64_t echo_ns;    /* `sent_ns` of the other side's last message, or 0 */
    int64_t echo_at_ns; /* when that came */
    uint32_t attempt;   /* how often the exporter has gone back in the stream */
    uint16_t beat_ms;
    uint16_t source; /* enum source_state */
};

_Static_assert(sizeof(struct wire_head) == 72, "protocol");

/* The importer's patterns follow it. */
struct wire_call {
    uint64_t bus_ids[8]; /* of its bus, and of the latest that were restored as that; then zeros */
};

/* -EPROTONOSUPPORT: the message is of another protocol. -EBADMSG: it is of none. */
int wire_read_head(const void *message, size_t size, struct wire_head *head);

/* A random number that is not 0. */
uint64_t wire_new_id(void);

struct topic {
    char text[sizeof TOPIC_TO + 16];
};

struct topic wire_topic_to(uint64_t importer);
