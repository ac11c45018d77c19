#include "codec/frame.h"

_Static_assert(sizeof(struct sb_declaration) == 24 && sizeof(struct sb_origin) == 24, "format");
_Static_assert(sizeof(struct sb_ancestor) == 24 && sizeof(struct sb_holder) == 32, "format");
_Static_assert(sizeof(struct sb_loss) == 24 && sizeof(struct sb_step) == 16, "format");

/* Whether the body is `fixed` bytes, which are copied, and then exactly `texts` texts. */
static bool split(struct sb_record *record, void *to, size_t fixed, int texts)
{
    const char *at = record->body;
    const char *end = at + record->size;
    if (record->size < fixed)
        return false;
    if (fixed)
        memcpy(to, at, fixed);
    at += fixed;
    for (int i = 0; i < texts; i++) {
        *(i ? &record->type : &record->key) = at;
        at = memchr(at, '\0', (size_t)(end - at));
        if (!at)
            return false;
        at++;
    }
    return at == end;
}

static bool is_well_formed(struct sb_record *record)
{
    switch (record->op) {
    case SB_OP_DECLARE:
        return split(record, &record->declaration, sizeof record->declaration, 2);
    case SB_OP_CLOSE:
    case SB_OP_KEEP_TYPE:
        return split(record, NULL, 0, 0);
    case SB_OP_DELETE:
    case SB_OP_RELEASE:
    case SB_OP_BUS:
        return split(record, NULL, 0, 1);
    case SB_OP_EXPECT:
    case SB_OP_WRITER:
        return split(record, &record->version, sizeof record->version, 1);
    case SB_OP_SKIPPED:
        return split(record, &record->version, sizeof record->version, 0);
    case SB_OP_ORIGIN:
    case SB_OP_MARK:
        return split(record, &record->origin, sizeof record->origin, 0);
    case SB_OP_TIME:
    case SB_OP_TTL:
        return split(record, &record->time_ns, sizeof record->time_ns, 0);
    case SB_OP_RENEW:
    case SB_OP_CLAIM:
        return split(record, &record->terms, sizeof record->terms, 1);
    case SB_OP_BOOT:
        return split(record, &record->time_ns, sizeof record->time_ns, 1);
    case SB_OP_ANCESTOR:
        return split(record, &record->ancestor, sizeof record->ancestor, 0);
    case SB_OP_HOLDER:
        return split(record, &record->holder, sizeof record->holder, 1);
    case SB_OP_GAP:
        return split(record, &record->loss, sizeof record->loss, 1);
    case SB_OP_STEP:
        return split(record, &record->step, sizeof record->step, 0);
    default:
        return false;
    }
}

int sb_record_decode_body(struct sb_record *record)
{
    if (!is_well_formed(record))
        return sb_fail(EBADMSG, "a frame has a malformed record of kind %u", record->op);
    return 1;
}

int sb_record_add_bytes(struct sb_buffer *out, enum sb_op op, uint32_t id, const void *body,
                        size_t size)
{
    void *to = sb_record_add(out, op, id, size);
    if (to && size)
        memcpy(to, body, size);
    return to ? 0 : -ENOMEM;
}

int sb_record_add_text(struct sb_buffer *out, enum sb_op op, uint32_t id, const char *text)
{
    return sb_record_add_bytes(out, op, id, text, strlen(text) + 1);
}

int sb_record_add_with_text(struct sb_buffer *out, enum sb_op op, uint32_t id, const void *fixed,
                            size_t size, const char *text)
{
    char *body = sb_record_add(out, op, id, size + strlen(text) + 1);
    if (!body)
        return -ENOMEM;
    stpcpy(mempcpy(body, fixed, size), text);
    return 0;
}

int sb_record_add_declare(struct sb_buffer *out, uint32_t id, const char *key, const char *type,
                          const struct sb_declaration *declaration, int64_t ttl_ns)
{
    size_t size = sizeof *declaration + strlen(key) + strlen(type) + 2;
    /* Both records, or neither. */
    if (sb_buffer_reserve(out, sb_record_size(sizeof ttl_ns) + sb_record_size(size)) < 0)
        return -ENOMEM;
    if (ttl_ns)
        sb_record_add_bytes(out, SB_OP_TTL, 0, &ttl_ns, sizeof ttl_ns);
    char *body = sb_record_add(out, SB_OP_DECLARE, id, size);
    if (!body)
        return -ENOMEM;
    stpcpy(stpcpy(mempcpy(body, declaration, sizeof *declaration), key) + 1, type);
    return 0;
}

int sb_declaration_check(struct sb_declaration *declaration)
{
    uint32_t depth = declaration->depth;
    if (depth == 1 || depth > SNAPBUS_DEPTH_MAX)
        return sb_fail(EINVAL, "a depth is 2 to %d, not %u", SNAPBUS_DEPTH_MAX, depth);
    if (declaration->capacity > SNAPBUS_VALUE_MAX)
        return sb_fail(EINVAL, "a capacity of %" PRIu64 " bytes is over the limit of 1 GiB",
                       declaration->capacity);
    if (declaration->declared > declaration->capacity + 1)
        return sb_fail(EINVAL, "more of a capacity was declared than there is");
    if (depth)
        declaration->depth = (uint32_t)sb_power_of_two(depth);
    return 0;
}
