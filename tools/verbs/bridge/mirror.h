/* The importer's side of the local bus: a producer that writes only what its patterns cover. */
#pragma once

#include "stream/decoder.h"

struct mirror {
    struct sb_decoder decoder; /* with no slot for a key that the patterns do not cover */
    struct sb_filter filter;   /* of the source's keys */
    const char *prefix;
    char link_key[SNAPBUS_KEY_MAX + 1];
    int64_t link_max_age_ns;
};

/* Claims the keys. The writer is `decoder.writer`, and becomes the mirror's. */
int mirror_claim(struct mirror *mirror, uint32_t flags);
void mirror_disconnect(struct mirror *mirror);

enum mirror_action {
    MIRROR_CHANGE,
    MIRROR_REPLACE,  /* the records hold every key */
    MIRROR_RENUMBER, /* the same, but the mirror has those values already */
};

/* One commit. After a failure nothing is committed, and only MIRROR_REPLACE may follow. */
int mirror_apply(struct mirror *mirror, enum mirror_action action, struct sb_records records);

/* Publishes "up" or "down". It turns stale if the importer itself has ended. */
int mirror_show_link(struct mirror *mirror, const char *state);
