#include <err.h>
#include <snapbus.h>
#include <stdio.h>

#define JOINTS "robot/Joints{stamp:i64,frame:text,position:f64[]}"

struct joints {
    _Alignas(8) int64_t stamp;
    struct snapbus_span frame, position;
};

static int must(int result)
{
    if (result < 0)
        errx(1, "%s", snapbus_error());
    return result;
}

static void print(const struct joints *joints, size_t size)
{
    size_t length;
    size_t count;
    const char *frame = snapbus_span_read(joints, size, &joints->frame, 1, 1, &length);
    const double *position = snapbus_span_read(joints, size, &joints->position, 8, 8, &count);
    for (size_t i = 0; frame && i < count; i++)
        printf("%.*s: %g\n", (int)length, frame, position[i]);
}

int main(void)
{
    snapbus_type *type;
    snapbus_writer *writer;
    snapbus_slot *slot;
    void *place;
    must(snapbus_type_open(JOINTS, &type));
    must(snapbus_writer_open(NULL, NULL, &writer));
    must(snapbus_declare(writer, "joints", JOINTS, NULL, &slot));
    must(snapbus_reserve(slot, 1024, &place)); /* the most that it may need */

    struct snapbus_builder builder;
    struct joints *joints = snapbus_build_begin(&builder, type, place, 1024);
    joints->stamp = 5;
    snapbus_build_text(&builder, &joints->frame, "base", 4);
    double *position = snapbus_build_array(&builder, &joints->position, 1, 8, 8);
    if (position) /* otherwise it has not fitted, and the end says so */
        position[0] = 0.5;
    size_t size = (size_t)must(snapbus_build_end(&builder));
    print(joints, size);
    must(snapbus_shorten(slot, size));
    must(snapbus_commit(writer));
    snapbus_slot_close(slot);
    snapbus_writer_close(writer);
    snapbus_type_close(type);
}
