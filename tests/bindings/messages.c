/* As messages.cpp. It reads each message in place, and builds the copy in the writer's memory. */
#include <err.h>
#include <snapbus.h>
#include <stdio.h>
#include <string.h>

#if __has_include("emitted.h")
#include "emitted.h"

enum { ROOM = 8192 };

static const void *source;
static size_t source_size;
static struct snapbus_builder builder;

static int must(int result)
{
    if (result < 0)
        errx(1, "%s", snapbus_error());
    return result;
}

/* `span` still has the source's numbers. The spans among the new elements have them too. */
static void *copy_array(struct snapbus_span *span, size_t size, size_t align)
{
    const char *from = (const char *)source + span->offset;
    void *to = snapbus_build_array(&builder, span, span->count, size, align);
    return memcpy(to, from, span->count * size);
}

#define COPY_ARRAY(span, type) ((type *)copy_array(&(span), sizeof(type), _Alignof(type)))

static void copy_text(struct snapbus_span *span)
{
    snapbus_build_text(&builder, span, (const char *)source + span->offset, span->count);
}

static void copy_joints(void *value)
{
    JointState *joints = value;
    struct snapbus_span *names = COPY_ARRAY(joints->name, struct snapbus_span);
    for (size_t i = 0; i < joints->name.count; i++)
        copy_text(&names[i]);
    COPY_ARRAY(joints->position, double);
    COPY_ARRAY(joints->velocity, double);
    COPY_ARRAY(joints->effort, double);
}

static void copy_path(void *value)
{
    Path *path = value;
    Path_poses *poses = COPY_ARRAY(path->poses, Path_poses);
    for (size_t i = 0; i < path->poses.count; i++)
        copy_text(&poses[i].header.frame_id);
}

static void copy_diagnostics(void *value)
{
    DiagnosticArray *array = value;
    DiagnosticArray_status *status = COPY_ARRAY(array->status, DiagnosticArray_status);
    for (size_t left = array->status.count; left; left--, status++) {
        copy_text(&status->name);
        copy_text(&status->message);
        copy_text(&status->hardware_id);
        DiagnosticArray_status_values *values =
            COPY_ARRAY(status->values, DiagnosticArray_status_values);
        for (size_t i = 0; i < status->values.count; i++) {
            copy_text(&values[i].key);
            copy_text(&values[i].value);
        }
    }
}

/* Each message starts with a header. */
static void lengthen_frame(JointState_header *header)
{
    char longer[64];
    size_t count;
    const JointState_header *old = source;
    const char *frame = snapbus_span_read(source, source_size, &old->frame_id, 1, 1, &count);
    int size = snprintf(longer, sizeof longer, "%.*s+", (int)count, frame);
    snapbus_build_text(&builder, &header->frame_id, longer, (size_t)size);
}

static void relay(char **folders, const char *name, const char *description, void (*copy)(void *))
{
    char path[64];
    snapbus_type *type;
    snapbus_reader *reader;
    snapbus_key *key;
    struct snapbus_info info;
    snprintf(path, sizeof path, "%s/%s", folders[1], name);
    must(snapbus_type_open(description, &type));
    must(snapbus_reader_open(NULL, NULL, &reader));
    must(snapbus_key_open(reader, path, description, &key));
    must(snapbus_borrow(key, 0, &source, &info));
    source_size = info.size;
    must(snapbus_type_check(type, source, source_size));

    snapbus_writer *writer;
    snapbus_slot *slot;
    void *place;
    snprintf(path, sizeof path, "%s/%s", folders[2], name);
    must(snapbus_writer_connect(NULL, NULL, &writer));
    must(snapbus_declare(writer, path, description, NULL, &slot));
    must(snapbus_reserve(slot, ROOM, &place));
    snapbus_build_begin(&builder, type, place, ROOM);
    memcpy(place, source, snapbus_type_layout(type)->fixed_size);
    lengthen_frame(place);
    copy(place);
    must(snapbus_shorten(slot, (size_t)must(snapbus_build_end(&builder))));
    must(snapbus_commit(writer));
    must(snapbus_flush(writer, 0, NULL));
}

int main(int argc, char **argv)
{
    (void)argc;
    relay(argv, "JointState", JointState_TYPE, copy_joints);
    relay(argv, "Path", Path_TYPE, copy_path);
    relay(argv, "DiagnosticArray", DiagnosticArray_TYPE, copy_diagnostics);
}
#endif
