/* The importer's side of the local bus: a producer that writes only what its patterns cover. */
#pragma once

#include "stream/items.h"
#include "support/stager.h"
#include "verbs/bridge/wire.h"

struct mirror {
    /* The caller sets these, and the writer. The mirror closes both handles. */
    struct stager stager;
    snapbus_reader *reader;
    struct sb_filter filter; /* of the source's keys */
    const char *prefix;
    char link_key[SNAPBUS_KEY_MAX + 1];
    char note_key[SNAPBUS_KEY_MAX + 1];
    char routes_key[SNAPBUS_KEY_MAX + 1];
    struct wire_call call; /* the ids of the local bus */
    uint64_t frame_limit;  /* no larger frame can fit in the local bus */

    snapbus_slot *note;
    struct sb_buffer note_value; /* from imported_review(); no note is written while it is empty */
    struct sb_items items;
    uint64_t bus_id;     /* the source's, whose versions the stager has noted */
    uint64_t generation; /* the source's, in the last frame */
    int64_t as_of_ns;    /* the source had the mirror's state then; 0 if that is not known */
    int64_t delay_ns;    /* how much later the mirror learned that */
    bool is_behind;      /* the exporter has said since that it has more */
    bool has_left_out;
};

struct remote_frame {
    struct sb_records records;
    bool is_full;            /* it has every key, and numbers them again */
    int64_t clock_offset_ns; /* this clock minus the frame's */
    int64_t doubt_ns;        /* by how much that may be too low */
};

/* Whether this is one of the keys that the importer writes about the link. */
bool mirror_is_link_key(const struct mirror *mirror, const char *local);

/* Whether the mirror would replace a key that starts with its prefix. */
bool mirror_covers(const struct mirror *mirror, const char *local);

/* Copies the local keys under the prefix. Close the snapshot after a failure too. */
int mirror_copy(const struct mirror *mirror, snapbus_snapshot **snapshot);

int mirror_claim(struct mirror *mirror, uint32_t flags);
void mirror_disconnect(struct mirror *mirror);
int mirror_check_size(const struct mirror *mirror, uint64_t size);

/* One commit, of the keys that differ. After a failure only a full frame may follow. */
int mirror_apply(struct mirror *mirror, const struct remote_frame *frame);
void mirror_note_current(struct mirror *mirror, int64_t as_of_ns);

struct link_detail {
    char source[8];
    double lag_seconds;
    uint64_t pending_bytes;
};

/* Publishes "up" or "down", and the detail. They turn stale if the importer itself has ended. */
int mirror_show_link(struct mirror *mirror, bool is_up, const struct link_detail *detail);
