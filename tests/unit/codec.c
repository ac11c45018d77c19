/* Types and frames. */
#include "codec/frame.h"
#include "support/suite.h"

SUITE(codec);

Test(codec, a_type_has_one_spelling_and_the_layout_of_a_struct)
{
    struct expected {
        uint8_t flag;
        struct {
            _Alignas(8) uint64_t t;
            char name[3];
        } inner[2];
        float q[2][3];
    };
    snapbus_type *type;
    OK(snapbus_type_open(" { flag: u8, inner: {t:u64, name:char[3]}[2],\n q: f32[2][3] } ", &type));
    TEXT_EQ(snapbus_type_text(type), "{flag:u8,inner:{t:u64,name:char[3]}[2],q:f32[2][3]}");
    const struct snapbus_layout *record = snapbus_type_layout(type);
    EQ(record->kind, SNAPBUS_KIND_RECORD);
    EQ(record->size, sizeof(struct expected));
    EQ(record->align, _Alignof(struct expected));
    EQ(record->count, 3);

    const struct snapbus_layout *inner = record->child->next;
    TEXT_EQ(inner->name, "inner");
    EQ(inner->offset, offsetof(struct expected, inner));
    const struct snapbus_layout *name = inner->child->child->next;
    EQ(name->kind, SNAPBUS_KIND_CHARS);
    EQ(name->size, 3);
    CHECK(!name->child);

    const struct snapbus_layout *q = inner->next;
    EQ(q->offset, offsetof(struct expected, q));
    EQ(q->count, 2);
    EQ(q->child->count, 3);
    EQ(q->child->child->kind, SNAPBUS_KIND_FLOAT);
    CHECK(!q->next);
    snapbus_type_close(type);
}

Test(codec, an_enum_has_one_spelling_and_an_array_can_vary)
{
    snapbus_type *type;
    OK(snapbus_type_open("{m: i8(a=0, b = 1, c=-3, d=-2), p: f64[][3]}", &type));
    TEXT_EQ(snapbus_type_text(type), "{m:i8(a,b,c=-3,d),p:f64[][3]}");
    const struct snapbus_layout *mode = snapbus_type_layout(type)->child;
    EQ(snapbus_type_layout(type)->size, 0);
    EQ(mode->kind, SNAPBUS_KIND_SIGNED);
    EQ(mode->enumerator_count, 4);
    TEXT_EQ(mode->enumerators[3].name, "d");
    EQ(mode->enumerators[3].value, -2);
    EQ(mode->next->offset, 8);
    EQ(mode->next->count, 0);
    EQ(snapbus_type_length(type, 8), 0);
    EQ(snapbus_type_length(type, 8 + 5 * 24), 5);
    FAILS(snapbus_type_length(type, 16), EMSGSIZE, "takes 8 and then 24");
    snapbus_type_close(type);
}

Test(codec, a_bad_type_is_refused_with_its_cause)
{
    static char nested[SNAPBUS_TYPE_MAX + 4];
    const char *const cases[][2] = {
        {"", "at its end"},
        {"float", "character 1"},
        {"u8[0]", "1 or more"},
        {"char", "needs a length"},
        {"{a:json}", "json"},
        {"{a:u8,a:u8}", "twice"},
        {"{a:u8", "'}'"},
        {"u8 u8", "nothing more"},
        {"u64[134217729]", "1 GiB"},
        {"{}", "field name"},
        {"u8[99999999999]", "1 GiB"},
        {"char[]", "use text"},
        {"f32(a)", "only an integer"},
        {"u8(a,a)", "twice"},
        {"u8(a=1,b=0,c)", "twice"},
        {"u8(a=255,b)", "cannot hold"},
        {"u8(a=-1)", "cannot hold"},
        {"u8()", "a name"},
        {"i8(a=01)", "decimal"},
        {"i64(a=9223372036854775807,b)", "2^63"},
        {"{...}", "field name"},
        {"{a:{b:u8,...}}", "whole type"},
        {"{a:u8,...}[2]", "whole type"},
    };
    snapbus_type *type;
    for (size_t i = 0; i < SB_COUNT(cases); i++)
        FAILS(snapbus_type_open(cases[i][0], &type), EINVAL, cases[i][1]);
    for (size_t size = 0; size <= SNAPBUS_TYPE_MAX; size += 3) {
        memcpy(nested + size, "{a:", sizeof "{a:");
        if (size == 300)
            FAILS(snapbus_type_open(nested, &type), EINVAL, "limit of 32");
    }
    FAILS(snapbus_type_open(nested, &type), EINVAL, "16384 bytes");
}

Test(codec, records_come_back_and_a_cut_one_is_refused)
{
    struct sb_buffer frame = {0};
    struct sb_record record = {0};
    OK(sb_record_add_declare(&frame, 7, "key", "u8[3]", &(struct sb_declaration){.depth = 8}, 0));
    size_t first = frame.size;
    OK(sb_record_add_bytes(&frame, SB_OP_PUT, 7, "abc", 3));
    struct sb_records records = {frame.data, frame.data + frame.size};
    EQ(sb_records_next(&records, &record), 1);
    EQ(record.op, SB_OP_DECLARE);
    EQ(record.id, 7);
    EQ(record.declaration.depth, 8);
    TEXT_EQ(record.type, "u8[3]");
    EQ(sb_records_next(&records, &record), 1);
    EQ(record.size, 3);
    TEXT_EQ(text("%.3s", (const char *)record.body), "abc");
    EQ(sb_records_next(&records, &record), 0);
    for (size_t size = 1; size < first; size++)
        FAILS(sb_records_next(&(struct sb_records){frame.data, frame.data + size}, &record),
              EBADMSG, "within a record");
    sb_buffer_free(&frame);
}
