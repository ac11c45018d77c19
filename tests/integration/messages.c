/* Values that have spans, and readers that take their fields by name. */
#include "support/suite.h"

SUITE(messages);

#define HEADER "header:{stamp:i64,frame:text}"
#define JOINTS "robot/Joints{" HEADER ",name:text[],position:f64[]}"
#define GROWN                                                                                      \
    "robot/"                                                                                       \
    "Joints{position:f64[],mode:u8(on,off),name:text[],header:{seq:u32,frame:text,stamp:i64}}"
#define WANTED "robot/Joints{" HEADER ",name:text[],position:f64[],...}"

enum { ROOM = 1024 };

struct joints {
    _Alignas(8) int64_t stamp;
    struct snapbus_span frame, name, position;
};

struct grown {
    struct snapbus_span position;
    uint8_t mode;
    struct snapbus_span name;
    _Alignas(8) uint32_t seq;
    struct snapbus_span frame;
    _Alignas(8) int64_t stamp;
};

struct value {
    _Alignas(8) uint8_t bytes[ROOM];
};

static snapbus_type *types[2];

static const snapbus_type *type_of(bool is_grown)
{
    if (!types[is_grown])
        OK(snapbus_type_open(is_grown ? GROWN : JOINTS, &types[is_grown]));
    return types[is_grown];
}

static void add_names(struct snapbus_builder *builder, struct snapbus_span *span, size_t count)
{
    struct snapbus_span *names = snapbus_build_array(builder, span, count, sizeof *names, 4);
    for (size_t i = 0; names && i < count; i++)
        snapbus_build_text(builder, &names[i], "shoulder", i);
}

static void add_positions(struct snapbus_builder *builder, struct snapbus_span *span, int64_t stamp)
{
    size_t count = (size_t)stamp % 8;
    double *positions = snapbus_build_array(builder, span, count, sizeof *positions, 8);
    for (size_t i = 0; positions && i < count; i++)
        positions[i] = (double)stamp + (double)i;
}

/* All of a value follows from its stamp. */
static int build(void *buffer, size_t room, int64_t stamp)
{
    struct snapbus_builder builder;
    struct joints *joints = snapbus_build_begin(&builder, type_of(false), buffer, room);
    if (joints) {
        joints->stamp = stamp;
        snapbus_build_text(&builder, &joints->frame, "base", 4);
        add_names(&builder, &joints->name, (size_t)stamp % 8);
        add_positions(&builder, &joints->position, stamp);
    }
    return snapbus_build_end(&builder);
}

static int build_grown(void *buffer, size_t room, int64_t stamp)
{
    struct snapbus_builder builder;
    struct grown *grown = snapbus_build_begin(&builder, type_of(true), buffer, room);
    *grown = (struct grown){.mode = 1, .seq = 7, .stamp = stamp};
    add_positions(&builder, &grown->position, stamp);
    add_names(&builder, &grown->name, (size_t)stamp % 8);
    snapbus_build_text(&builder, &grown->frame, "base", 4);
    return snapbus_build_end(&builder);
}

/* Returns the stamp. */
static int64_t check_joints(const void *value, size_t size)
{
    struct value expected;
    int64_t stamp = ((const struct joints *)value)->stamp;
    EQ(size, OK(build(&expected, ROOM, stamp)));
    EQ(memcmp(value, &expected, size), 0);
    return stamp;
}

static void publish_in_place(snapbus_writer *writer, snapbus_slot *slot, bool is_grown,
                             int64_t stamp)
{
    void *place;
    OK(snapbus_reserve(slot, ROOM, &place));
    OK(snapbus_shorten(slot, (size_t)OK((is_grown ? build_grown : build)(place, ROOM, stamp))));
    OK(snapbus_commit(writer));
}

Test(messages, a_built_value_is_read_in_place)
{
    struct value value;
    struct snapbus_part whole;
    struct snapbus_part part;
    size_t size = (size_t)OK(build(&value, ROOM, 5));
    OK(snapbus_part_open(type_of(false), &value, size, &whole));
    OK(snapbus_part_find(&whole, "header.frame", &part));
    TEXT_EQ(part.data, "base");
    OK(snapbus_part_find(&whole, "name[3]", &part));
    TEXT_EQ(part.data, "sho");
    OK(snapbus_part_find(&whole, "position", &part));
    EQ(part.count, 5);
    EQ(((const double *)part.data)[4], 9);
    FAILS(snapbus_part_find(&whole, "name[5]", &part), ENOENT, "length is 5");
    FAILS(snapbus_part_find(&whole, "header.seq", &part), ENOENT, "'header.seq'");
    for (size_t room = 0; room < size; room++)
        FAILS(build(&value, room, 5), EMSGSIZE, "has room for");
}

Test(messages, a_span_out_of_turn_is_named)
{
    struct value value;
    struct snapbus_builder builder;
    struct joints *joints = snapbus_build_begin(&builder, type_of(false), &value, ROOM);
    add_positions(&builder, &joints->position, 3);
    snapbus_build_text(&builder, &joints->frame, "base", 4);
    FAILS(snapbus_build_end(&builder), EBADMSG, "field 'header.frame'");
}

Test(messages, a_value_that_is_cut_or_has_any_bit_of_a_span_changed_is_refused)
{
    struct value value;
    size_t size = (size_t)OK(build(&value, ROOM, 7));
    for (size_t other = 0; other < size + 20; other++)
        EQ(snapbus_type_check(type_of(false), &value, other) == 0, other == size);
    for (size_t bit = 8 * offsetof(struct joints, frame); bit < 8 * sizeof(struct joints); bit++) {
        struct value changed = value;
        changed.bytes[bit / 8] ^= (uint8_t)(1 << bit % 8);
        /* The padding behind the frame's name leaves room for a name that ends in zeros. */
        bool is_longer_name = ((struct joints *)&changed)->frame.count / 4 == 1 &&
                              bit / 8 == offsetof(struct joints, frame.count);
        EQ(snapbus_type_check(type_of(false), &changed, size), is_longer_name ? 0 : -EBADMSG);
    }
}

static void check_shortening(snapbus_writer *writer)
{
    snapbus_slot *slot = DECLARE(writer, "k", JOINTS);
    snapbus_slot *other = DECLARE(writer, "other", "bytes");
    snapbus_reader *reader = READER();
    snapbus_feed *feed = FEED(reader, "k", .from = SNAPBUS_FROM_NOW);
    for (int64_t stamp = 0; stamp < 9; stamp++) {
        const struct snapbus_event *event;
        publish_in_place(writer, slot, false, stamp);
        EQ(snapbus_feed_next(feed, &event, PATIENCE_NS), 1);
        EQ(check_joints(event->value, event->info.size), stamp);
    }
    void *place;
    OK(snapbus_reserve(slot, 64, &place));
    FAILS(snapbus_shorten(slot, 65), EINVAL, "has not reserved");
    snapbus_abort(writer);
    FAILS(snapbus_shorten(other, 0), EINVAL, "has not reserved");
    snapbus_abort(writer);
}

Test(messages, an_owner_builds_in_a_reserved_cell)
{
    check_shortening(OWN());
}

Test(messages, a_producer_builds_in_a_reserved_place)
{
    DAEMON(NULL);
    check_shortening(CONNECT());
}

static _Atomic int64_t *seen;

static void read_by_name(void)
{
    snapbus_reader *reader = READER();
    snapbus_key *key;
    snapbus_snapshot *snapshot;
    struct value value;
    struct value listed;
    OK(snapbus_key_open(reader, "k", WANTED, &key));
    OK(snapbus_snapshot_open(reader, NULL, 0, OPTIONS(snapshot, .type = WANTED), &snapshot));
    struct snapbus_reading reading = {key, &listed, ROOM};
    for (int64_t before; (before = *seen) >= 0;) {
        struct snapbus_info info;
        OK(snapbus_read(key, &value, ROOM, &info));
        int64_t stamp = check_joints(&value, info.size);
        OK(snapbus_read_many(&reading, 1, NULL));
        CHECK(check_joints(&listed, reading.info.size) >= stamp);
        OK(snapbus_snapshot_refresh(snapshot));
        const struct snapbus_item *item = snapbus_snapshot_find(snapshot, "k");
        CHECK(check_joints(item->value, item->info.size) >= stamp);
        atomic_compare_exchange_strong(seen, &before, stamp);
    }
    snapbus_snapshot_close(snapshot);
    snapbus_key_close(key);
}

Test(messages, a_reader_has_no_failed_read_while_its_writer_is_replaced_by_one_with_other_fields)
{
    seen = shared_memory(sizeof *seen);
    pid_t reader = 0;
    int64_t stamp = 0;
    for (int round = 0; round < 30; round++) {
        snapbus_writer *writer = OWN();
        snapbus_slot *slot = DECLARE(writer, "k", round % 2 ? GROWN : JOINTS);
        for (int i = 0; i < 2000; i++)
            publish_in_place(writer, slot, round % 2, ++stamp);
        release(writer);
        reader = reader ? reader : start(read_by_name);
        AWAIT(*seen == stamp);
    }
    *seen = -1;
    join(reader);
}

Test(messages, what_does_not_fit_is_named)
{
    static const char *const cases[][3] = {
        {"{h:{a:u8},...}", "{h:{b:u8}}", "field 'h.a' is missing"},
        {"{h:{a:u8}[],...}", "{h:{a:i8}[]}", "a'"},
        {"{a:text,...}", "{a:bytes}", "field 'a'"},
        {"{a:u8[2],...}", "{a:u8[3]}", "field 'a'"},
        {"{m:u8(on,off),...}", "{m:u8(off,on)}", "field 'm'"},
        {"a/Pose{x:u8,...}", "a/Twist{x:u8}", "a/Twist"},
        {"{a:u8}", "{a:u8,b:u8}", ""},
    };
    for (size_t i = 0; i < SB_COUNT(cases); i++) {
        snapbus_type *type;
        OK(snapbus_type_open(cases[i][0], &type));
        FAILS(snapbus_type_accepts(type, cases[i][1]), EPROTOTYPE, cases[i][2]);
        snapbus_type_close(type);
    }
}

Test(messages, a_cursor_passes_a_value_that_cannot_be_converted)
{
    struct value value;
    snapbus_key *key;
    snapbus_writer *writer = OWN();
    snapbus_slot *slot = DECLARE(writer, "k", GROWN);
    size_t size = (size_t)OK(build_grown(&value, ROOM, 3));
    ((struct grown *)&value)->frame.count = ROOM;
    OK(snapbus_publish(slot, &value, size));
    publish_in_place(writer, slot, true, 4);
    OK(snapbus_key_open(READER(), "k", WANTED, &key));
    struct snapbus_cursor cursor = {0};
    struct snapbus_info info;
    FAILS(snapbus_read_next(key, &cursor, &value, ROOM, &info), EBADMSG, "field 'header.frame'");
    EQ(snapbus_read_next(key, &cursor, &value, ROOM, &info), 1);
    EQ(check_joints(&value, info.size), 4);
    snapbus_key_close(key);
}

Test(messages, an_enum_may_gain_names)
{
    snapbus_key *key;
    uint8_t mode = 2;
    OK(snapbus_publish(DECLARE(OWN(), "k", "{mode:u8(idle,driving,docking)}"), &mode, 1));
    OK(snapbus_key_open(READER(), "k", "{mode:u8(idle,driving),...}", &key));
    mode = 0;
    OK(snapbus_read(key, &mode, 1, NULL));
    EQ(mode, 2);
    snapbus_key_close(key);
}
