#include "producer/numbers.h"

#include <stdlib.h>

#include "producer/ring.h"

enum { SPARE_CLOSES = 256, KEPT_BYTES = 1 << 20 };

static struct sb_numbered_key **keys_of(const struct sb_key_numbers *numbers)
{
    return SB_ARRAY(struct sb_numbered_key *, &numbers->keys);
}

static uint32_t count_of(const struct sb_key_numbers *numbers)
{
    return (uint32_t)SB_LENGTH(struct sb_numbered_key *, &numbers->keys);
}

static int add_record(struct sb_buffer *out, uint32_t id, const struct sb_numbered_key *key)
{
    if (!key)
        return sb_record_add_bytes(out, SB_OP_CLOSE, id, NULL, 0);
    const struct sb_slot_terms *terms = &key->terms;
    size_t size_before = out->size;
    int r = terms->keeps_type ? sb_record_add_bytes(out, SB_OP_KEEP_TYPE, 0, NULL, 0) : 0;
    if (r < 0)
        return r;
    r = sb_record_add_declare(out, id, key->key, key->type, &terms->declaration, terms->ttl_ns);
    if (r < 0)
        out->size = size_before;
    return r;
}

int sb_key_numbers_declare_all(const struct sb_key_numbers *numbers, struct sb_buffer *out)
{
    int r = 0;
    for (uint32_t id = 0; r == 0 && id < count_of(numbers); id++)
        r = add_record(out, id, keys_of(numbers)[id]);
    return r;
}

int sb_key_numbers_prepare(struct sb_key_numbers *numbers)
{
    if (!numbers->must_redeclare)
        return 0;
    sb_key_numbers_sent(numbers);
    int r = sb_key_numbers_declare_all(numbers, &numbers->records);
    numbers->must_redeclare = r < 0;
    return r;
}

void sb_key_numbers_sent(struct sb_key_numbers *numbers)
{
    if (numbers->records.capacity > KEPT_BYTES)
        sb_buffer_free(&numbers->records);
    numbers->records.size = 0;
    numbers->closes = 0;
}

int sb_declarations_take_frame(struct sb_records *records, struct sb_buffer *frame)
{
    const uint8_t *start = records->at;
    struct sb_record record;
    while (sb_records_next(records, &record) > 0) {
        bool precedes_declaration = record.op == SB_OP_TTL || record.op == SB_OP_KEEP_TYPE;
        if (!precedes_declaration && (size_t)(records->at - start) >= SB_DECLARATION_BYTES)
            break;
    }
    frame->size = 0;
    int r = sb_buffer_append(frame, &(struct sb_timed_head){0}, sizeof(struct sb_timed_head));
    if (r < 0)
        return r;
    return sb_buffer_append(frame, start, (size_t)(records->at - start));
}

static int add_free_id(struct sb_key_numbers *numbers)
{
    uint32_t id = count_of(numbers);
    if (id == SB_ID_LIMIT)
        return sb_fail(ENOSPC, "a producer is limited to %u open slots", SB_ID_LIMIT);
    struct sb_numbered_key *none = NULL;
    int r = sb_buffer_reserve(&numbers->free_ids, (id + 1) * sizeof id);
    if (r < 0)
        return r;
    r = sb_buffer_append(&numbers->keys, &none, sizeof(struct sb_numbered_key *));
    if (r < 0)
        return r;
    return sb_buffer_append(&numbers->free_ids, &id, sizeof id);
}

int sb_key_numbers_open(struct sb_key_numbers *numbers, const char *key, const char *type,
                        const struct sb_slot_terms *terms, struct sb_numbered_key **opened)
{
    struct sb_buffer *free_ids = &numbers->free_ids;
    int r = free_ids->size ? 0 : add_free_id(numbers);
    if (r < 0)
        return r;
    struct sb_numbered_key *made = malloc(sizeof *made + strlen(key) + strlen(type) + 2);
    if (!made)
        return sb_fail_memory();
    uint32_t id = SB_ARRAY(uint32_t, free_ids)[SB_LENGTH(uint32_t, free_ids) - 1];
    *made = (struct sb_numbered_key){.id = id, .terms = *terms};
    char *type_copy = stpcpy(made->key, key) + 1;
    stpcpy(type_copy, type);
    made->type = type_copy;
    r = add_record(&numbers->records, id, made);
    if (r < 0) {
        free(made);
        return r;
    }
    free_ids->size -= sizeof id;
    keys_of(numbers)[id] = made;
    *opened = made;
    return 0;
}

static void release(struct sb_key_numbers *numbers, struct sb_numbered_key *key)
{
    uint32_t id = key->id;
    free(key);
    keys_of(numbers)[id] = NULL;
    sb_buffer_append(&numbers->free_ids, &id, sizeof id);
    if (add_record(&numbers->records, id, NULL) < 0)
        numbers->must_redeclare = true;
    /* Keys that come and go with no commit between them must not fill the memory with records. */
    if (++numbers->closes > count_of(numbers) + SPARE_CLOSES) {
        sb_key_numbers_sent(numbers);
        numbers->must_redeclare = true;
    }
}

void sb_key_numbers_release(struct sb_key_numbers *numbers, uint64_t settled)
{
    while (numbers->first_closed && numbers->first_closed->last_commit <= settled) {
        struct sb_numbered_key *key = numbers->first_closed;
        numbers->first_closed = key->next;
        release(numbers, key);
    }
}

void sb_key_numbers_close(struct sb_key_numbers *numbers, struct sb_numbered_key *key,
                          uint64_t settled)
{
    sb_key_numbers_release(numbers, settled);
    if (key->last_commit <= settled) {
        release(numbers, key);
        return;
    }
    if (numbers->first_closed)
        numbers->last_closed->next = key;
    else
        numbers->first_closed = key;
    numbers->last_closed = key;
}

void sb_key_numbers_deinit(struct sb_key_numbers *numbers)
{
    for (uint32_t id = 0; id < count_of(numbers); id++)
        free(keys_of(numbers)[id]);
    sb_buffer_free(&numbers->keys);
    sb_buffer_free(&numbers->free_ids);
    sb_buffer_free(&numbers->records);
}
