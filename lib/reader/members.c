#include "reader/members.h"

#include <stdlib.h>

enum { INLINE_VALUE_MAX = 1024 };

static void free_member(struct sb_member *member)
{
    if (member->own_type)
        free((char *)member->item.type);
    if (member->own_value)
        free((void *)member->item.value);
    free(member);
}

static void forget(struct sb_members *members, struct sb_member *member)
{
    sb_table_remove(&members->table, &member->named);
    free_member(member);
}

struct sb_member *sb_members_find(const struct sb_members *members, const char *key, size_t size)
{
    return (struct sb_member *)sb_table_find(&members->table, key, size);
}

static bool reserve(struct sb_buffer *list, size_t count)
{
    return sb_buffer_reserve(list, count * sizeof(struct sb_member *) - list->size) == 0;
}

static struct sb_member *make(struct sb_members *members, struct sb_pattern key, const char *type,
                              size_t size)
{
    size_t count = members->table.count + 1;
    if (!reserve(&members->present, count) || !reserve(&members->touched, count))
        return NULL;
    size_t room = (size <= INLINE_VALUE_MAX ? size : 0) + 1;
    struct sb_member *member = malloc(sizeof *member + room + key.size + strlen(type) + 2);
    if (!member)
        return NULL;
    char *text = member->storage + room;
    *member = (struct sb_member){
        .item = {.key = text, .type = text + key.size + 1, .value = member->storage},
        .room = (uint32_t)room,
    };
    member->storage[0] = '\0';
    sb_copy_text(text, key.text, key.size);
    stpcpy(text + key.size + 1, type);
    if (sb_table_insert(&members->table, &member->named, text, key.size) < 0) {
        free(member);
        return NULL;
    }
    return member;
}

struct sb_member *sb_members_take(struct sb_members *members, struct sb_pattern key,
                                  const char *type, size_t size)
{
    struct sb_member *member = sb_members_find(members, key.text, key.size);
    if (!member)
        return make(members, key, type, size);
    if (strcmp(member->item.type, type) == 0)
        return member;
    char *copy = strdup(type);
    if (!copy)
        return NULL;
    if (member->own_type)
        free((char *)member->item.type);
    member->item.type = copy;
    member->own_type = true;
    return member;
}

void *sb_member_give_value(struct sb_member *member)
{
    void *value = (void *)member->item.value;
    if (!member->own_value) {
        size_t size = (size_t)member->item.info.size + 1;
        void *copy = malloc(size);
        return copy ? memcpy(copy, value, size) : NULL;
    }
    member->item.value = NULL;
    member->room = 0;
    member->own_value = false;
    return value;
}

int sb_member_make_room(struct sb_member *member, size_t size)
{
    if (size < member->room)
        return 0;
    size_t room = size + 1;
    void *value = malloc(room);
    if (!value)
        return sb_fail_memory();
    /* The value stays whole, because the key may only have moved to a larger block. */
    if (member->item.info.version)
        memcpy(value, member->item.value, member->item.info.size + 1);
    if (member->own_value)
        free((void *)member->item.value);
    member->item.value = value;
    member->room = (uint32_t)room;
    member->own_value = true;
    return 0;
}

void sb_members_set_present(struct sb_members *members, struct sb_member *member, bool present)
{
    struct sb_member **list = sb_member_list(&members->present);
    size_t count = sb_member_count(&members->present);
    sb_members_touch(members, member);
    members->rearranged = true;
    if (present && !member->position) {
        list[count++] = member;
        member->position = (uint32_t)count;
    } else if (!present && member->position) {
        struct sb_member *last = list[--count];
        list[member->position - 1] = last;
        last->position = member->position;
        member->position = 0;
        member->item.info.version = 0;
        member->stale_version = 0;
    }
    members->present.size = count * sizeof(struct sb_member *);
}

void sb_members_begin(struct sb_members *members)
{
    if (members->serial && !members->settled)
        return;
    for (size_t i = 0; members->rearranged && i < sb_member_count(&members->touched); i++) {
        struct sb_member *member = sb_member_list(&members->touched)[i];
        if (!member->position)
            forget(members, member);
    }
    members->touched.size = 0;
    members->serial++;
    members->rearranged = false;
    members->settled = false;
}

/* Returns whether the member has changed since it was last shown. */
static bool settle(struct sb_member *member)
{
    struct snapbus_item *item = &member->item;
    if (!member->position) {
        item->info = (struct snapbus_info){.version = member->shown_version,
                                           .generation = item->info.generation,
                                           .flags = SNAPBUS_DELETED};
        if (member->own_value)
            free((void *)item->value);
        member->own_value = false;
        item->value = NULL;
    }
    bool turned_stale = member->turned_stale;
    member->turned_stale = false;
    return sb_member_has_changed(member) || turned_stale;
}

void sb_members_settle(struct sb_members *members)
{
    members->settled = true;
    if (!members->rearranged)
        return;
    struct sb_member **list = sb_member_list(&members->touched);
    size_t changes = 0;
    for (size_t i = 0, count = sb_member_count(&members->touched); i < count; i++) {
        struct sb_member *member = list[i];
        if (settle(member)) {
            list[changes++] = member;
            members->latest = SB_MAX(members->latest, member->item.info.generation);
        } else if (!member->position) {
            forget(members, member);
        }
    }
    members->touched.size = changes * sizeof(struct sb_member *);
}

uint64_t sb_members_skipped(const struct sb_members *members, const struct sb_member *member)
{
    uint64_t version = member->item.info.version;
    if (member->touched_in != members->serial || version == member->shown_version)
        return 0;
    return version - SB_MAX(member->shown_version + 1, member->item.info.first_version);
}

void sb_members_deinit(struct sb_members *members)
{
    /* By the lists, because in the table's random order each step would miss the cache. */
    for (size_t i = 0; i < sb_member_count(&members->touched); i++)
        if (!sb_member_list(&members->touched)[i]->position)
            free_member(sb_member_list(&members->touched)[i]);
    for (size_t i = 0; i < sb_member_count(&members->present); i++)
        free_member(sb_member_list(&members->present)[i]);
    sb_table_clear(&members->table, NULL);
    sb_buffer_free(&members->present);
    sb_buffer_free(&members->touched);
}
