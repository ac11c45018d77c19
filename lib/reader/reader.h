/* A reader: a read-only mapping, which only a reopening changes. */
#pragma once

#include "base/clock.h"
#include "region/directory.h"

struct snapbus_reader {
    /* Counts the mappings, from 1. Handles compare it before they use pointers that they kept. */
    uint64_t mapping;
    uint64_t restarts; /* how often it has moved to a bus whose versions start again */
    struct sb_time_namespace space;

    /* For a writer that is idle or gone, and so has not noticed a suspend. Any thread raises it. */
    _Atomic int64_t suspended_ns;

    struct sb_region region;
    struct snapbus_reader_options options;
    struct snapbus_identity identity;
    struct sb_paths paths;
};

/* A reader of the region in `fd`, which has no name. */
int sb_reader_open_fd(int fd, snapbus_reader **reader);

/* For the result of a public call. If that is -ESTALE and the reader has SNAPBUS_FOLLOW, this
 * reopens the reader and replaces the result. Returns whether to make the call again. */
bool sb_reader_moves_on(snapbus_reader *reader, int *result);

/* -ESTALE if the bus was removed, or has not been found yet. */
int sb_reader_check(const snapbus_reader *reader);
int sb_reader_fail_replaced(const snapbus_reader *reader);
int sb_reader_fail_damaged(const snapbus_reader *reader);

/* Whether the writer of this epoch has died where the kernel could not mark that, as under an
 * emulator. For such a writer it asks the socket, and for any other it makes no system call. */
bool sb_reader_finds_unmarked_death(const snapbus_reader *reader, uint64_t epoch);

/* What to add to this reader's times to get CLOCK_REALTIME. */
int64_t sb_reader_wall_offset_ns(const snapbus_reader *reader);

/* What to add to a bus time that was just read, to get the caller's CLOCK_MONOTONIC. */
SB_INLINE int64_t sb_reader_time_offset_ns(const snapbus_reader *reader)
{
    int64_t writers_ns = (int64_t)sb_atomic_load(&reader->region.header->suspended_ns, relaxed);
    int64_t own_ns = sb_atomic_load(&reader->suspended_ns, relaxed);
    return sb_time_subtract(reader->space.monotonic_ns, SB_MAX(writers_ns, own_ns));
}

SB_INLINE int64_t sb_reader_local_time(const snapbus_reader *reader, int64_t bus_time_ns)
{
    return sb_time_convert(bus_time_ns, sb_reader_time_offset_ns(reader));
}

/* Brings that offset up to date. It reads clocks, and makes no system call. The reader has a bus.
 */
void sb_reader_check_for_suspend(const snapbus_reader *reader);

/* For a value with a maximum age: sets the flags and the time in `info`. */
void sb_reader_judge_age(const snapbus_reader *reader, int64_t bus_time_ns, int64_t max_age_ns,
                         struct snapbus_info *info);

/* Fills in what a caller is told of a cell that was opened through this view. Field by field: a
 * copy of a struct that has just been built stalls on its stores, which took a read from 9 ns
 * to 23. */
SB_INLINE void sb_reader_describe(int64_t time_offset_ns, const struct sb_view *view,
                                  const struct snapbus_info *opened, struct snapbus_info *info)
{
    info->version = opened->version;
    info->generation = opened->generation;
    info->time_ns = sb_time_convert(opened->time_ns, time_offset_ns);
    info->size = opened->size;
    info->flags = 0;
    info->first_version = view->first;
    info->writer = opened->writer;
}
