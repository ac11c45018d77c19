#include "region/change.h"

/* Takes a text of up to `most` bytes, or returns NULL. */
static const char *take_text(const char **at, const char *end, size_t most)
{
    const char *text = *at;
    const char *zero = memchr(text, '\0', SB_MIN((size_t)(end - text), most + 1));
    if (!zero)
        return NULL;
    *at = zero + 1;
    return text;
}

static bool take_description(struct sb_changes *changes, struct sb_change *change)
{
    const struct sb_description *description = (const void *)changes->at;
    size_t left = (size_t)(changes->end - changes->at);
    if (left < sizeof *description || description->size < sizeof *description ||
        description->size > left || description->size % 8)
        return false;
    const char *at = (const char *)(description + 1);
    changes->at += description->size;
    const char *end = (const char *)changes->at;
    change->description = description;
    change->key = take_text(&at, end, SNAPBUS_KEY_MAX);
    change->old_type = take_text(&at, end, SNAPBUS_TYPE_MAX);
    change->new_type = take_text(&at, end, SNAPBUS_TYPE_MAX);
    return change->key && change->old_type && change->new_type;
}

int sb_changes_next(struct sb_changes *changes, struct sb_change *change)
{
    if (changes->at == changes->end)
        return 0;
    struct sb_change_head *head = (void *)changes->at;
    if ((size_t)(changes->end - changes->at) < sizeof *head || head->size > SNAPBUS_VALUE_MAX)
        return -EBADMSG;
    changes->at += sizeof *head;
    *change =
        (struct sb_change){head, head->number_and_flags >> 8, head->number_and_flags & UINT8_MAX};
    if ((change->flags & SB_CHANGE_DESCRIBED) && !take_description(changes, change))
        return -EBADMSG;
    uint64_t span = sb_change_value_span(change->flags, head->size);
    if (span > (size_t)(changes->end - changes->at))
        return -EBADMSG;
    if (change->flags & SB_CHANGE_HAS_VALUE)
        change->value = changes->at;
    changes->at += span;
    return 1;
}
