#include "state/deletions.h"

enum { KEPT_BYTES = 64 << 10 };

void deletions_note(void *context, const char *key, uint64_t since, uint64_t generation)
{
    struct deletions *deletions = context;
    if (since <= deletions->copied_to &&
        sb_record_add_with_text(&deletions->records, SB_OP_EXPECT, 0, &generation,
                                sizeof generation, key) < 0)
        deletions->is_incomplete = true;
}

int deletions_export(const struct deletions *deletions, uint64_t after, uint64_t to,
                     struct sb_buffer *out)
{
    if (deletions->is_incomplete)
        return sb_fail_memory();
    struct sb_records records = sb_records_in(&deletions->records);
    struct sb_record record = {0};
    int r = 0;
    while (r == 0 && sb_records_next(&records, &record) > 0 && record.version <= to)
        if (record.version > after)
            r = sb_record_add_text(out, SB_OP_DELETE, 0, record.key);
    return r;
}

void deletions_forget(struct deletions *deletions, uint64_t to)
{
    struct sb_buffer *list = &deletions->records;
    struct sb_records records = sb_records_in(list);
    struct sb_record record = {0};
    size_t size = 0;
    while (sb_records_next(&records, &record) > 0 && record.version <= to)
        size = (size_t)(records.at - list->data);
    if (size)
        sb_buffer_consume(list, size);
    if (!list->size && list->capacity > KEPT_BYTES)
        sb_buffer_free(list);
}
