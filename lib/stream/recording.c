#include "stream/recording.h"

#include <sys/random.h>

enum {
    PLAIN_BUNDLE_BYTES = 1 << 10, /* a cut loses little more than the frame that it goes through */
    COMPRESSED_BUNDLE_BYTES = 1 << 20,
    SPOOLED_BYTES = 1 << 20,
    KEYS_SPACING_LEAST = 2 << 20,
    KEYS_SPACING_TIMES = 16, /* so the repeated keys add a sixteenth to the file at most */
};

static int write_bundle(struct sb_recording *recording, enum sb_bundle_kind kind, int64_t wall_ns,
                        const struct sb_buffer *frames)
{
    struct sb_bundle_head head = {.kind = kind, .wall_ns = wall_ns};
    if (recording->options.compresses && frames->size) {
        int r = sb_bundle_compress(&recording->compressor, frames, &recording->body);
        if (r < 0)
            return r;
        head.compressed = recording->body.size < frames->size;
    }
    return sb_bundle_write(&recording->archive, head, head.compressed ? &recording->body : frames);
}

static int write_frames(struct sb_recording *recording)
{
    if (!recording->bundle.size)
        return 0;
    int r = write_bundle(recording, SB_BUNDLE_FRAMES, recording->bundle_ns, &recording->bundle);
    sb_buffer_consume(&recording->bundle, recording->bundle.size);
    return r;
}

/* Whether that many more bytes of frames, and the end, are sure to stay within a limit. */
static bool fits(const struct sb_recording *recording, uint64_t used, uint64_t more, uint64_t limit)
{
    return !limit || used + recording->bundle.size + more + 3 * SB_BUNDLE_OVERHEAD <= limit;
}

/* Compression may leave room where there seemed to be none. Returns 1 if there is room. */
static int make_room(struct sb_recording *recording, uint64_t earlier_bytes, uint64_t more,
                     uint64_t limit)
{
    if (fits(recording, earlier_bytes + recording->archive.offset, more, limit))
        return 1;
    int r = write_frames(recording);
    if (r < 0)
        return r;
    return fits(recording, earlier_bytes + recording->archive.offset, more, limit);
}

static int check_size_limit(struct sb_recording *recording, uint64_t more)
{
    int r = make_room(recording, recording->earlier_bytes, more, recording->options.size_limit);
    if (r == 0)
        return sb_fail_constant(ETIME, "the recording has reached its size");
    return SB_MIN(r, 0);
}

static int encode_keys(struct sb_recording *recording)
{
    sb_encoder_deinit(&recording->encoder);
    int r = sb_encoder_begin(&recording->encoder, &recording->mark);
    if (r < 0)
        return r;
    r = sb_buffer_append(&recording->encoder.frame, recording->notes.data, recording->noted_size);
    for (const struct sb_kept *each = sb_keys_next(&recording->keys, NULL); r == 0 && each;
         each = sb_keys_next(&recording->keys, each))
        r = sb_encoder_add(&recording->encoder, &each->item);
    return r;
}

static int write_keys(struct sb_recording *recording)
{
    uint64_t start = recording->archive.offset;
    int r = write_bundle(recording, SB_BUNDLE_KEYS, recording->mark.wall_ns,
                         sb_encoder_end(&recording->encoder));
    uint64_t size = recording->archive.offset - start;
    recording->keys_due =
        recording->archive.offset + SB_MAX(KEYS_SPACING_TIMES * size, (uint64_t)KEYS_SPACING_LEAST);
    return r;
}

static int begin_part(struct sb_recording *recording)
{
    recording->part_has_frames = false;
    sb_archive_deinit(&recording->archive);
    int r = sb_archive_begin(&recording->archive, NULL, recording->options.path, SB_RECORDING);
    if (r < 0)
        return r;
    return sb_bundles_begin(&recording->archive, &recording->part);
}

static int end_part(struct sb_recording *recording, enum sb_bundle_kind kind)
{
    int r = write_frames(recording);
    if (r < 0)
        return r;
    r = write_bundle(recording, kind, recording->mark.wall_ns, &(struct sb_buffer){0});
    if (r < 0)
        return r;
    return sb_spool_write(&recording->spool, &recording->archive.unwritten, true);
}

int sb_recording_begin(struct sb_recording *recording, const struct sb_recording_options *options)
{
    *recording = (struct sb_recording){
        .options = *options,
        .spool.parts = {options->path, options->overwrites, options->kept_parts, -1},
        .encoder = {.counts_skipped = true, .names_writers = true},
        .keys_due = KEYS_SPACING_LEAST,
    };
    uint64_t *id = &recording->part.recording_id;
    if (getrandom(id, sizeof *id, 0) < 0)
        return sb_fail_errno("cannot get random numbers");
    int r = sb_parts_begin(&recording->spool.parts);
    if (r < 0)
        return r;
    r = begin_part(recording);
    if (r < 0)
        return r;
    r = sb_parts_write(&recording->spool.parts, &recording->archive.unwritten);
    if (r < 0)
        return r;
    recording->archive.unwritten.size = 0;
    return sb_spool_start(&recording->spool);
}

int sb_recording_name_bus(struct sb_recording *recording, const char *name)
{
    return sb_record_add_text(&recording->notes, SB_OP_BUS, 0, name);
}

static int go_to_next_part(struct sb_recording *recording)
{
    int r = end_part(recording, SB_BUNDLE_MORE);
    if (r < 0)
        return r;
    recording->earlier_bytes += recording->archive.offset;
    recording->part.number++;
    return begin_part(recording);
}

/* Repeats every key: in a new part, or else in this one. */
static int start_again(struct sb_recording *recording, bool in_new_part)
{
    int r = write_frames(recording);
    if (r < 0)
        return r;
    r = encode_keys(recording);
    if (r < 0)
        return r;
    size_t size = recording->encoder.frame.size + 2 * SB_BUNDLE_OVERHEAD;
    r = check_size_limit(recording, size);
    if (r < 0)
        return r;
    in_new_part |= !fits(recording, recording->archive.offset, size, recording->options.part_limit);
    r = in_new_part ? go_to_next_part(recording) : 0;
    if (r < 0)
        return r;
    return write_keys(recording);
}

static int encode(struct sb_recording *recording, const struct sb_recorded_frame *frame)
{
    struct sb_encoder *encoder = &recording->encoder;
    size_t news = recording->notes.size - recording->noted_size;
    int r = sb_encoder_begin(encoder, &frame->mark);
    if (r < 0)
        return r;
    if (news)
        r = sb_buffer_append(&encoder->frame, recording->notes.data + recording->noted_size, news);
    if (r < 0)
        return r;
    if (frame->gaps.size)
        r = sb_buffer_append(&encoder->frame, frame->gaps.data, frame->gaps.size);
    for (size_t i = 0; r == 0 && i < frame->count; i++)
        r = sb_encoder_add(encoder, &frame->items[i]);
    return r;
}

static bool is_part_over(const struct sb_recording *recording, int64_t time_ns)
{
    int64_t span_ns = recording->options.part_span_ns;
    return span_ns && recording->part_has_frames && time_ns - recording->part_start_ns >= span_ns;
}

/* Leaves the frame in the encoder, with the numbers of the part that it will be in. */
static int encode_in_place(struct sb_recording *recording, const struct sb_recorded_frame *frame)
{
    uint64_t *part_limit = &recording->options.part_limit;
    bool is_over = is_part_over(recording, frame->mark.wall_ns);
    bool repeats_keys = is_over || recording->archive.offset >= recording->keys_due;
    int r = repeats_keys ? start_again(recording, is_over) : 0;
    if (r < 0)
        return r;
    r = encode(recording, frame);
    if (r < 0 || !recording->part_has_frames)
        return r;
    r = make_room(recording, 0, recording->encoder.frame.size, *part_limit);
    if (r != 0)
        return SB_MIN(r, 0);
    r = start_again(recording, true);
    if (r < 0)
        return r;
    /* Otherwise each frame would get a part of its own, with a copy of every key. */
    *part_limit = SB_MAX(*part_limit, 2 * recording->archive.offset);
    return encode(recording, frame);
}

static int note_step(struct sb_recording *recording, const struct sb_recorded_frame *frame)
{
    if (frame->shift_ns == recording->shift_ns)
        return 0;
    recording->shift_ns = frame->shift_ns;
    /* A reader knows a step by its time. */
    recording->step_ns = SB_MAX(frame->mark.wall_ns, recording->step_ns + 1);
    struct sb_step step = {recording->step_ns, frame->shift_ns};
    return sb_record_add_bytes(&recording->notes, SB_OP_STEP, 0, &step, sizeof step);
}

static int keep_frame(struct sb_recording *recording, const struct sb_recorded_frame *frame)
{
    if (!recording->bundle.size)
        recording->bundle_ns = frame->mark.wall_ns;
    if (!recording->part_has_frames)
        recording->part_start_ns = frame->mark.wall_ns;
    recording->part_has_frames = true;
    recording->mark = frame->mark;
    recording->noted_size = recording->notes.size;
    const struct sb_buffer *encoded = sb_encoder_end(&recording->encoder);
    int r = sb_buffer_append(&recording->bundle, encoded->data, encoded->size);
    for (size_t i = 0; r == 0 && i < frame->count; i++)
        r = sb_keys_apply(&recording->keys, &frame->items[i]);
    return r;
}

int sb_recording_add(struct sb_recording *recording, const struct sb_recorded_frame *frame)
{
    int r = note_step(recording, frame);
    if (r < 0)
        return r;
    r = encode_in_place(recording, frame);
    if (r < 0)
        return r;
    r = check_size_limit(recording, recording->encoder.frame.size);
    if (r < 0)
        return r;
    r = keep_frame(recording, frame);
    size_t enough = recording->options.compresses ? COMPRESSED_BUNDLE_BYTES : PLAIN_BUNDLE_BYTES;
    if (r < 0 || recording->bundle.size < enough)
        return r;
    r = write_frames(recording);
    if (r < 0 || recording->archive.unwritten.size < SPOOLED_BYTES)
        return r;
    return sb_recording_flush(recording);
}

int sb_recording_flush(struct sb_recording *recording)
{
    int r = write_frames(recording);
    if (r < 0)
        return r;
    return sb_spool_write(&recording->spool, &recording->archive.unwritten, false);
}

int sb_recording_end(struct sb_recording *recording)
{
    int r = end_part(recording, SB_BUNDLE_END);
    if (r < 0)
        return r;
    return sb_spool_finish(&recording->spool);
}

void sb_recording_deinit(struct sb_recording *recording)
{
    if (!recording->options.path)
        return;
    sb_spool_deinit(&recording->spool);
    sb_archive_deinit(&recording->archive);
    sb_encoder_deinit(&recording->encoder);
    sb_keys_clear(&recording->keys);
    sb_buffer_free(&recording->notes);
    sb_buffer_free(&recording->bundle);
    sb_buffer_free(&recording->body);
    sb_bundle_free_compressor(recording->compressor);
}
