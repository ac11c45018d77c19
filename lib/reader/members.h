/* A snapshot's private copies of keys, and the list of what changed among them. */
#pragma once

#include "base/buffer.h"
#include "base/table.h"
#include "region/directory.h"

/* What a refresh needs for a changed value lies together, from `item.value` to that value. */
struct sb_member {
    struct sb_named named;
    struct snapbus_item item; /* its version is 0 while the value is not whole */
    struct sb_view view;
    uint64_t visited_in;    /* the last round that did */
    uint64_t touched_in;    /* the serial of the last refresh that did */
    uint64_t shown_version; /* before that refresh; 0 if it was absent or of an earlier bus */
    uint64_t stale_version; /* the last one that was listed as stale */
    uint32_t position;      /* in `present`, plus one; 0 if the key is absent */
    uint32_t room;          /* for the value and its zero byte; 0 once that was given away */
    bool shown;             /* it was present before that refresh */
    bool turned_stale;      /* in the present refresh */
    bool own_type;          /* each of these starts in `storage`, and moves out when it must */
    bool own_value;
    _Alignas(8) char storage[];
};

struct sb_members {
    struct sb_table table;
    struct sb_buffer present; /* these two have room for every member */
    struct sb_buffer touched; /* has every absent one; after sb_members_settle(), the changes */
    uint64_t serial;          /* of the refresh; one that fails shares it with the next */
    uint64_t latest;          /* the highest generation of a change */
    bool rearranged;          /* more than values has changed */
    bool settled;
};

static inline struct sb_member **sb_member_list(const struct sb_buffer *list)
{
    return SB_ARRAY(struct sb_member *, list);
}

static inline size_t sb_member_count(const struct sb_buffer *list)
{
    return SB_LENGTH(struct sb_member *, list);
}

struct sb_member *sb_members_find(const struct sb_members *members, const char *key, size_t size);

/* Finds or makes the member for a key, and gives it the type. A new one is absent, and has room
 * for `size` bytes. Returns NULL if memory has run out. */
struct sb_member *sb_members_take(struct sb_members *members, struct sb_pattern key,
                                  const char *type, size_t size);
void sb_members_set_present(struct sb_members *members, struct sb_member *member, bool present);
int sb_member_make_room(struct sb_member *member, size_t size);

/* The value, for the caller to free; NULL if memory has run out. The member may then have none. */
void *sb_member_give_value(struct sb_member *member);

static inline void sb_members_touch(struct sb_members *members, struct sb_member *member)
{
    if (member->touched_in == members->serial)
        return;
    member->touched_in = members->serial;
    member->shown_version = member->item.info.version;
    member->shown = member->position != 0;
    sb_member_list(&members->touched)[sb_member_count(&members->touched)] = member;
    members->touched.size += sizeof(struct sb_member *);
}

/* For one that was touched: whether it differs from what was last shown. */
static inline bool sb_member_has_changed(const struct sb_member *member)
{
    return member->position ? member->item.info.version != member->shown_version : member->shown;
}

/* Forgets the changes that have been shown. */
void sb_members_begin(struct sb_members *members);

/* Turns what was touched into the list of changes. */
void sb_members_settle(struct sb_members *members);

/* How many versions the last refresh passed over. The member is present. */
uint64_t sb_members_skipped(const struct sb_members *members, const struct sb_member *member);
void sb_members_deinit(struct sb_members *members);
