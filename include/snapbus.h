/* snapbus: state, and every change to it, shared between the processes of one Linux machine.
 *
 * One writer publishes versioned slots into shared memory. Readers map it read-only. They copy the
 * latest values when they are ready, or follow every commit by a feed. The writer never waits.
 *
 * These hold for every call unless it says otherwise.
 *
 * Errors    A failure returns a negative errno value, and snapbus_error() names the cause. The
 *           library never prints, exits or handles a signal.
 * Blocking  A call does not wait for another process.
 * Handles   A handle is yours until you close it. Closing NULL does nothing. Close keys, snapshots,
 *           watches and feeds before their reader, and slots before their writer.
 * Threads   A reader may be shared between threads. Any other handle serves one thread at a time,
 *           and a writer and its slots count as one handle.
 * Fork      Readers, keys and snapshots work in a forked child. Watches, feeds, writers and slots
 *           fail there with -ECHILD; closing them is safe and does not disturb the parent. A child
 *           does not keep its parent's claims or watches alive, unless it was made by _Fork() or
 *           clone(), which run no fork handlers.
 * Options   An options pointer may be NULL. Otherwise set struct_size to the struct's size and
 *           leave the fields that you do not need at zero.
 * Bus       A bus name of NULL means $SNAPBUS_BUS, or else "default". Its files are in
 *           $SNAPBUS_DIR, or else /dev/shm.
 * Trust     In a directory that everybody can write, readers and producers refuse a bus with -EPERM
 *           unless it belongs to the caller, to root, to a system user (a uid below 1000) or to one
 *           of the caller's groups. SNAPBUS_CHECK_OWNER or $SNAPBUS_OWNER names another user.
 * Patterns  A pattern is a key, or a prefix followed by '*'. No patterns means every key.
 * Time      Times are nanoseconds on the caller's CLOCK_MONOTONIC. Time in which the machine
 *           was suspended counts toward ages: a value from before a suspend has an earlier time
 *           after it. Leases and timeouts ignore a suspend.
 *
 * SPDX-License-Identifier: MIT
 */
#ifndef SNAPBUS_H
#define SNAPBUS_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

#define SNAPBUS_NAME_MAX 64 /* bytes in a bus name: letters, digits, '_', '-' and '.' */
#define SNAPBUS_WRITER_NAME_MAX 55
#define SNAPBUS_KEY_MAX 255          /* bytes in a key: UTF-8 that does not end in '*' */
#define SNAPBUS_TYPE_MAX 16384       /* bytes in a type description */
#define SNAPBUS_VALUE_MAX 1073741824 /* bytes in a value */
#define SNAPBUS_DEPTH_MAX 65536      /* versions that a slot keeps */
#define SNAPBUS_SLOTS_MAX 16777216   /* keys in a bus */
#define SNAPBUS_TTL_MAX_NS INT64_C(315360000000000000) /* ten years */
#define SNAPBUS_FOREVER (-1)                           /* as a timeout or a maximum age: none */

typedef struct snapbus_reader snapbus_reader;
typedef struct snapbus_key snapbus_key;
typedef struct snapbus_snapshot snapbus_snapshot;
typedef struct snapbus_watch snapbus_watch;
typedef struct snapbus_feed snapbus_feed;
typedef struct snapbus_writer snapbus_writer;
typedef struct snapbus_slot snapbus_slot;
typedef struct snapbus_type snapbus_type;
struct snapbus_slot_options;

/* Why this thread's last failed call failed. Valid until its next failure. The text can quote
 * keys, so escape it as you would escape them. */
const char *snapbus_error(void);

/* The library's version, such as "0.3.0". */
const char *snapbus_version(void);

/* Flags for the options structs, each of which lists those that it takes. */
enum snapbus_option_flags {
    SNAPBUS_LAZY = 1 << 0,          /* succeed although the bus or its daemon is not there yet */
    SNAPBUS_CHECK_OWNER = 1 << 1,   /* accept only a bus that belongs to the user `owner` */
    SNAPBUS_NO_VALUES = 1 << 2,     /* list keys, types and versions, and copy no values */
    SNAPBUS_POLLABLE = 1 << 3,      /* give the watch or the feed a descriptor */
    SNAPBUS_NO_TIME = 1 << 4,       /* read no clock: time_ns is 0, and nothing turns stale */
    SNAPBUS_SET_GROUP = 1 << 5,     /* give the bus's files to `group` */
    SNAPBUS_NONBLOCK = 1 << 6,      /* fail rather than wait for room or for the daemon's return */
    SNAPBUS_NO_RECONNECT = 1 << 7,  /* once the daemon has ended, fail with -ENOTCONN for good */
    SNAPBUS_SET_CPU = 1 << 8,       /* run the service thread on `service_cpu` */
    SNAPBUS_PASSIVE = 1 << 9,       /* it is no viewer: snapbus_watched() does not count it */
    SNAPBUS_NOTICE_STALE = 1 << 10, /* a key that turns stale is an event, or a change */
    SNAPBUS_VIEWERS = 1 << 11,      /* the watch tells of the keys' viewers, and not of the keys */
    SNAPBUS_FOLLOW = 1 << 12,       /* move to each new bus: see snapbus_reader_reopen() */
    SNAPBUS_KEEP_TYPE = 1 << 13,    /* a put never changes the key's type: see snapbus_declare() */
};

/* ---- Types ------------------------------------------------------------------------------ */

/* Later releases may add kinds. Treat a value of a kind that you do not know as bytes. */
enum snapbus_kind {
    SNAPBUS_KIND_BYTES, /* these three vary in size, and json is never part of another type */
    SNAPBUS_KIND_TEXT,
    SNAPBUS_KIND_JSON,
    SNAPBUS_KIND_BOOL,
    SNAPBUS_KIND_UNSIGNED,
    SNAPBUS_KIND_SIGNED,
    SNAPBUS_KIND_FLOAT,
    SNAPBUS_KIND_CHARS, /* char[N]: text, padded with zeros */
    SNAPBUS_KIND_ARRAY,
    SNAPBUS_KIND_RECORD,
};

struct snapbus_enumerator {
    const char *name;
    int64_t value;
};

/* How a value, or a part of one, lies in memory. It belongs to its type. */
struct snapbus_layout {
    uint32_t kind; /* enum snapbus_kind */
    uint32_t size; /* in bytes; 0 if it varies */
    uint32_t align;
    uint32_t count; /* of a record's fields, or an array's elements: 0 if that varies */
    const struct snapbus_layout *child; /* an array's element, a record's first field, or NULL */

    /* For a field of a record; otherwise zero. */
    const struct snapbus_layout *next; /* NULL after the last field */
    const char *name;
    uint32_t offset; /* from the start of the record */

    /* For an integer that is an enum; otherwise zero. A value need not be one of these. */
    uint32_t enumerator_count;
    const struct snapbus_enumerator *enumerators;

    /* The bytes that it takes in its record or array: its size, or that of a span if it varies. A
     * record counts those of its fields. A part that runs to the end of the value takes none. */
    uint32_t fixed_size;
    uint32_t has_spans;    /* 1 if it is a span, or has one at any depth */
    const char *type_name; /* of a record, as in "geometry/Pose{...}"; or NULL */
};

/* Stands in the place of a text, of bytes or of an array that varies. The elements follow the
 * value's fixed part. An empty span is all zero.
 *
 * Two kinds of type have no spans: text, bytes and json as the whole type; and a type without
 * record names whose only varying part is an array at its very end. There the elements run from
 * their place to the end of the value. */
struct snapbus_span {
    uint32_t offset; /* from the start of the value */
    uint32_t count;  /* of elements, or of bytes. A zero byte follows those of a text. */
};

/* Parses a description such as "{t:u64,q:f32[4]}". A type never changes, so threads may share it.
 * -EINVAL: the description is not valid. */
int snapbus_type_open(const char *description, snapbus_type **type);
void snapbus_type_close(snapbus_type *type);

/* The description as the bus stores it, without blanks. Equal types have equal texts. */
const char *snapbus_type_text(const snapbus_type *type);

/* The layout of a whole value. Walk its parts by `child` and `next`. */
const struct snapbus_layout *snapbus_type_layout(const snapbus_type *type);

/* Checks that a value of this size fits the type, or else fails with -EMSGSIZE. Returns the length
 * of its array that varies, or 0 if it has none. -ENOTSUP: the type has spans. */
int snapbus_type_length(const snapbus_type *type, size_t size);

/* Checks that some bytes are a value of the type, in time that follows their size. It does not look
 * inside text or json. -EMSGSIZE: no value has that size. -EBADMSG: a span is wrong, and the
 * message names its field. */
int snapbus_type_check(const snapbus_type *type, const void *value, size_t size);

/* Returns 0 if a reader that wants `type` can read values of the type `found`, which is spelt as
 * the bus stores it. That holds for equal types. If `type` is a record that ends in "...", it also
 * holds if `found` has each of its fields under the same name, at any depth and in any order. Such
 * an enum may have other names too. -EPROTOTYPE: the message names the field that differs. */
int snapbus_type_accepts(const snapbus_type *type, const char *found);

/* Turns a value of the type `found` into one of `type`, and returns the new size. If that is above
 * `room`, the buffer's content is undefined. Keys and snapshots do this by themselves.
 * It fails as snapbus_type_accepts() does, or with -EBADMSG. */
int snapbus_type_convert(const snapbus_type *type, const char *found, const void *value,
                         size_t size, void *buffer, size_t room);

/* ---- Parts of values -------------------------------------------------------------------- */

/* None of these calls allocates. Each loads a span once and checks it against the value's size, so
 * they are safe on bytes that were never checked, or are borrowed. A value is aligned to 8. */

/* Gives the elements of one of a value's spans, and their count. Returns NULL, with a count of 0,
 * if they would lie outside the value. */
const void *snapbus_span_read(const void *value, size_t size, const struct snapbus_span *span,
                              size_t element_size, size_t element_align, size_t *count);

/* For a program that learns a type while it runs. */
struct snapbus_part {
    const struct snapbus_layout *layout;
    const void *data;  /* the part itself; for one that varies, its elements */
    size_t count;      /* of an array's elements, or of the bytes of text, bytes or json */
    const void *value; /* the whole, and its size */
    size_t size;
};

/* These give the whole value, a field of a record, and an element of an array. `field` is among the
 * children of the record's layout. `part` may be the parent. -EBADMSG: the part lies outside the
 * value. -ENOENT: there is no such element. */
int snapbus_part_open(const snapbus_type *type, const void *value, size_t size,
                      struct snapbus_part *part);
int snapbus_part_field(const struct snapbus_part *record, const struct snapbus_layout *field,
                       struct snapbus_part *part);
int snapbus_part_element(const struct snapbus_part *array, size_t index, struct snapbus_part *part);

/* Follows a path such as "header.stamp" or "name[2]". -ENOENT: it leads nowhere. */
int snapbus_part_find(const struct snapbus_part *from, const char *path, struct snapbus_part *part);

/* Builds a value that has spans, in a buffer or in the place that snapbus_reserve() gives. Set the
 * fields of fixed size directly. Add the spans in the order of the fields, and the spans within an
 * array's elements before any later field. A span that you leave out is empty. */
struct snapbus_builder {
    const snapbus_type *type;
    void *value;
    size_t room;
    size_t size; /* so far; above `room` once anything has not fitted */
};

/* These two return the fixed part or the elements, filled with zeros; or NULL if they do not fit.
 */
void *snapbus_build_begin(struct snapbus_builder *builder, const snapbus_type *type, void *buffer,
                          size_t room);
void *snapbus_build_array(struct snapbus_builder *builder, struct snapbus_span *span, size_t count,
                          size_t element_size, size_t element_align);
void snapbus_build_text(struct snapbus_builder *builder, struct snapbus_span *span,
                        const char *text, size_t size);

/* Returns the value's size. -EMSGSIZE: it has not fitted. -EBADMSG: a span came out of turn. */
int snapbus_build_end(const struct snapbus_builder *builder);

/* ---- Readers ---------------------------------------------------------------------------- */

struct snapbus_reader_options {
    uint32_t struct_size;
    uint32_t flags; /* SNAPBUS_LAZY, SNAPBUS_CHECK_OWNER, SNAPBUS_FOLLOW */
    uint32_t owner;
    const char *name; /* of its watches and feeds in the list of clients; default: the program's */
};

/* Maps a bus read-only. Its writer need not be alive.
 * -ENOENT: no such bus. -EACCES: it is private. -EBADMSG: the file is foreign or damaged.
 * -EPROTONOSUPPORT: its format is newer than this library, or no writer has converted it yet. */
int snapbus_reader_open(const char *bus, const struct snapbus_reader_options *options,
                        snapbus_reader **reader);
void snapbus_reader_close(snapbus_reader *reader);

/* The answer to -ESTALE, which any call on a reader's handles gives when the bus was removed,
 * resized or created again, or when a lazy reader has not found it yet. Moves the reader with its
 * keys, snapshots, watches and feeds to the present bus. After a resize that is the same bus, and
 * every handle goes on where it was. Any other bus has a new id, and its versions start again
 * unless the daemon has restored it. No other thread may use those handles meanwhile. Fails as
 * snapbus_reader_open() does.
 *
 * A reader with SNAPBUS_FOLLOW does this by itself: a call that would fail with -ESTALE reopens the
 * reader and goes on, or fails as the reopening did. So that reader and its handles together serve
 * one thread at a time, and any of their calls can end a borrow. While there is no bus, its reads
 * make system calls and find no value, a refresh fails with -ENOENT, and a watch waits.
 *
 * If the files were deleted by other means than snapbus_remove(), reads go on giving the last
 * values. Only a watch or snapbus_reader_status() finds the new bus then. */
int snapbus_reader_reopen(snapbus_reader *reader);

enum snapbus_status_flags {
    SNAPBUS_ALIVE = 1 << 0,   /* a writer holds the bus, though it may be suspended */
    SNAPBUS_CRASHED = 1 << 1, /* the last writer ended without closing the bus */
    SNAPBUS_DAEMON = 1 << 2,  /* the writer is, or was, snapbusd */
};

/* Qt has a macro of this name. */
#pragma push_macro("slots")
#undef slots

struct snapbus_status {
    uint32_t struct_size;
    uint32_t flags; /* SNAPBUS_ALIVE, SNAPBUS_CRASHED, SNAPBUS_DAEMON */
    uint64_t bus_id;
    uint64_t generation; /* the number of the last commit */
    uint64_t epoch;      /* how many writers the bus has had */
    uint64_t writer_pid; /* in the writer's PID namespace */
    uint64_t size;       /* the ceiling, in bytes */
    uint64_t used;
    uint64_t max_slots;
    __extension__ union {
        uint64_t slots;
        uint64_t keys; /* the same, under a name that a Qt program can write */
    };
    uint64_t wakes;
    uint64_t watches;
    uint64_t producers;
    uint64_t dropped_frames; /* from fenced producers, or queued behind a refused frame */
    uint64_t refused_frames;
    uint64_t saved_generation; /* the last one in the state file */
    int64_t saved_time_ns;     /* 0 if there was no save */
    int64_t save_error;        /* the errno value if the last save failed */
    int64_t wall_offset_ns;    /* add it to a time to get CLOCK_REALTIME */
    uint64_t lost_frames;      /* refused, other than for a version or for a claim that was busy */
    uint64_t dropped_log_lines;
    uint64_t log_size;       /* in bytes, on top of `size` */
    uint64_t failovers;      /* claims that have passed to a standby, or were taken over */
    uint64_t fencings;       /* producers that have lost their claims against their will */
    uint64_t writer_release; /* of the writer's snapbus: 1.2.3 is 1002003 */
};

#pragma pop_macro("slots")

/* Fills in `status`, whose struct_size you set. The counters are not one consistent snapshot. */
int snapbus_reader_status(const snapbus_reader *reader, struct snapbus_status *status);

/* ---- Reading one key -------------------------------------------------------------------- */

enum snapbus_info_flags {
    SNAPBUS_STALE = 1 << 0,   /* older than the slot's maximum age */
    SNAPBUS_DELETED = 1 << 1, /* in a snapshot's list of changes only */
};

struct snapbus_info {
    uint64_t version;    /* rises with each commit of this key, and never falls within a bus id */
    uint64_t generation; /* the commit that wrote it */
    int64_t time_ns;     /* when its writer or producer committed it; see snapbus_set_time() */
    uint32_t size;
    uint32_t flags;         /* SNAPBUS_STALE, SNAPBUS_DELETED */
    uint64_t first_version; /* with which its history started, as a new key or type */
    uint64_t writer;        /* a number for snapbus_identify(); 0 if the writer is not known */
};

/* Who has committed a version. */
struct snapbus_identity {
    uint32_t user; /* the user id, for which the kernel vouches */

    /* UTF-8 that the writer has chosen itself, so escape it as you would escape a key. */
    char name[SNAPBUS_WRITER_NAME_MAX + 1];
};

/* Gives the writer that a number from this reader's bus stands for. Like a read it takes no lock
 * and makes no system call. -ENOENT: the number is 0, or the bus has forgotten it. The bus
 * remembers a writer at least while a history or the log has one of its versions. */
int snapbus_identify(const snapbus_reader *reader, uint64_t writer,
                     struct snapbus_identity *identity);

/* Takes a handle to a key, which need not exist yet. The handle follows the key through growth,
 * deletion and recreation. With a `type`, this call and every read fail with -EPROTOTYPE while the
 * key has another one. A record that ends in "...", as "{x:f64,y:f64,...}" does, takes its fields
 * by name from any type that snapbus_type_accepts(). Reads then give a value of the type that was
 * asked for, and its size, or -EBADMSG. A borrow fails with -EPROTOTYPE if the fields must be
 * moved. */
int snapbus_key_open(snapbus_reader *reader, const char *name, const char *type, snapbus_key **key);
void snapbus_key_close(snapbus_key *key);

/* Copies the description of the key's type; SNAPBUS_TYPE_MAX + 1 bytes are always enough. It is the
 * type of every value that has this `first_version`, which may be NULL. Fails as a read does. */
int snapbus_key_type(snapbus_key *key, char *type, size_t size, uint64_t *first_version);

/* Faults in the key's slot, so that its reads take no page fault until the slot grows or moves.
 * A process that locks its memory also locks all that the bus has grown by. Fails as a read does.
 * -ENOMEM: that is over RLIMIT_MEMLOCK. */
int snapbus_key_prefault(snapbus_key *key);

/* Copies the newest value, whole. No read takes a lock, allocates, makes a system call or writes
 * to shared memory. `info` may be NULL. After a failure the buffer's content is undefined.
 * -ENOENT: the key has no value. -EMSGSIZE: the value needs info->size bytes.
 * -EAGAIN: a live writer outran every retry; a greater depth cures that. */
int snapbus_read(snapbus_key *key, void *buffer, size_t size, struct snapbus_info *info);

/* Returns 1 after copying the newest value if its version is above `version`, and 0 if there is
 * none. This is the call to spin on: it polls the cache line that the next value will arrive in.
 * After a reopening on a bus whose versions start again, the handle's first value comes whatever
 * `version` is. The same holds for snapbus_borrow(). A result of 0 leaves the buffer as it was, so
 * a key that is deleted during the copy gives -EAGAIN. */
int snapbus_read_newer(snapbus_key *key, uint64_t version, void *buffer, size_t size,
                       struct snapbus_info *info);

/* Read from the history: one version, or the value that was the newest at a time.
 * -ENODATA: the slot does not hold that one, or no longer does. */
int snapbus_read_version(snapbus_key *key, uint64_t version, void *buffer, size_t size,
                         struct snapbus_info *info);
int snapbus_read_at(snapbus_key *key, int64_t time_ns, void *buffer, size_t size,
                    struct snapbus_info *info);

/* A position in one key's history. All zero is the position before its first version. */
struct snapbus_cursor {
    uint64_t version; /* the last one that was read; set it to start after another */
    uint64_t lost;    /* the sum of the versions that left the history before they were read */
    uint64_t bus_id;  /* when a read finds another bus than this, it starts from version 0 again */
};

/* Copies the oldest version in the history that is after the cursor, moves the cursor to it, and
 * returns 1; or returns 0 if there is none. So a loop gets every version once and in order, or
 * counts it as lost. Deleting a key or changing its type ends its history: `first_version` then
 * changes, and versions that were unread at that moment cannot be counted. It fails as
 * snapbus_read() does, and then leaves the cursor as it was, except that it passes a value which
 * cannot be converted. */
int snapbus_read_next(snapbus_key *key, struct snapbus_cursor *cursor, void *buffer, size_t size,
                      struct snapbus_info *info);

/* Points `value` at the newest value in shared memory, aligned for its type, if its version is
 * above `version` (0 for any). Returns 1 if so, and 0 if there is none.
 *
 * BORROWED BYTES ARE PROVISIONAL. The writer can overwrite them at any moment, with anything.
 * Trust no length, index or result that came from them until snapbus_borrow_check() has returned
 * 0 after your last access. The info->size bytes stay readable until the reader is closed or
 * reopened. */
int snapbus_borrow(snapbus_key *key, uint64_t version, const void **value,
                   struct snapbus_info *info);

/* Returns 0 if the key's last borrowed value is still intact, and -EAGAIN if it may not be. */
int snapbus_borrow_check(const snapbus_key *key);

/* ---- Reading a list of keys at one generation ------------------------------------------- */

/* Set the first three fields, and the others to zero. Keep it from one call to the next. */
struct snapbus_reading {
    snapbus_key *key;
    void *buffer;
    size_t size;

    struct snapbus_info info; /* for a key without a value: SNAPBUS_DELETED, and otherwise zero */
    uint64_t bus_id;  /* of `info`; set it to 0 to have the value copied even if it is unchanged */
    uint32_t changed; /* 1 if the last call found another version, or none; and after the first */
    uint32_t reserved;
};

/* Brings the buffers to the values that their keys had at one recent generation, and returns how
 * many changed. It copies only those, and like any read it takes no lock, allocates nothing and
 * makes no system call. A key that comes and goes during the call may count as changed.
 * The keys are of one reader. `generation` may be NULL.
 * It fails as snapbus_read() does, except that a key may have no value. After a failure the
 * buffers do not agree, and the next success reports every change since the last one.
 * -EMSGSIZE: each reading whose info.size is above its size needs a larger buffer. */
int snapbus_read_many(struct snapbus_reading *readings, size_t count, uint64_t *generation);

/* ---- Snapshots: many keys at one generation --------------------------------------------- */

struct snapbus_snapshot_options {
    uint32_t struct_size;
    uint32_t flags;   /* SNAPBUS_NO_VALUES, SNAPBUS_NOTICE_STALE */
    const char *type; /* as for snapbus_key_open(): a refresh fails while any key has another */
};

/* A key in a snapshot, which owns it. Valid until the next refresh. A key has its item at the same
 * address until a refresh has listed its deletion. */
struct snapbus_item {
    const char *key;
    const char *type;
    const void *value; /* aligned for its type, and followed by a zero byte */
    struct snapbus_info info;
    uint64_t skipped;   /* versions that were missed before this one */
    int64_t max_age_ns; /* 0 if the slot has none */
    uint32_t capacity;
    uint32_t depth;
    uint32_t declared_capacity; /* the part of `capacity` that a writer asked for */
    uint32_t claim_flags;       /* SNAPBUS_EPHEMERAL if the key goes when its claim ends */
    int64_t ttl_ns;             /* 0 if the slot has none */
    const struct snapbus_identity *writer; /* NULL if it is not known, and for a deletion */
};

/* Makes an empty snapshot of the keys that match. It needs no connection to the writer. */
int snapbus_snapshot_open(snapbus_reader *reader, const char *const *patterns, size_t count,
                          const struct snapbus_snapshot_options *options,
                          snapbus_snapshot **snapshot);
void snapbus_snapshot_close(snapbus_snapshot *snapshot);

/* Brings every key to one recent generation, copying only what changed, and returns the number of
 * changes. It allocates only for new keys and for slots or converted values that have grown. After
 * a failure the snapshot shows no items until a refresh succeeds, and that one lists all changes
 * since the last success. -EAGAIN: a live writer outran it for a second; a greater depth for the
 * hottest keys cures that. -EBADMSG: a value whose fields must be moved has a wrong span.
 */
int snapbus_snapshot_refresh(snapbus_snapshot *snapshot);

/* The generation of the latest change among the snapshot's keys. Other keys do not advance it. */
uint64_t snapbus_snapshot_generation(const snapbus_snapshot *snapshot);

/* The bus that the snapshot shows, and the generation of that whole bus. */
uint64_t snapbus_snapshot_bus_id(const snapbus_snapshot *snapshot);
uint64_t snapbus_snapshot_bus_generation(const snapbus_snapshot *snapshot);

/* After this generation, and up to the one above, no key of the bus was deleted or given a new
 * type. So for that span the keys' histories tell everything that happened. */
uint64_t snapbus_snapshot_deleted_generation(const snapbus_snapshot *snapshot);

/* The keys that exist, in no particular order. NULL past the end, or for a key that is absent. */
size_t snapbus_snapshot_count(const snapbus_snapshot *snapshot);
const struct snapbus_item *snapbus_snapshot_item(snapbus_snapshot *snapshot, size_t index);
const struct snapbus_item *snapbus_snapshot_find(snapbus_snapshot *snapshot, const char *key);

/* What the last refresh changed, and NULL past the end. A deleted key has SNAPBUS_DELETED, no
 * value, and the last version that the snapshot saw. Its generation is that of the deletion. If
 * the key's place has changed more than once since then, it can be that of a later deletion.
 * With SNAPBUS_NOTICE_STALE, a key that has turned stale is listed too, with the version it had. */
const struct snapbus_item *snapbus_snapshot_change(snapbus_snapshot *snapshot, size_t index);

/* Gives you a key's value, to keep and to free(). A large one is not copied: its item then has a
 * NULL value until the key changes, and that refresh allocates. -ENOENT: there is no such value. */
int snapbus_snapshot_take(snapbus_snapshot *snapshot, const char *key, void **value);

/* ---- Watches: sleeping until keys change ------------------------------------------------ */

struct snapbus_watch_options {
    uint32_t struct_size;
    uint32_t flags; /* SNAPBUS_POLLABLE, SNAPBUS_PASSIVE; SNAPBUS_NOTICE_STALE or SNAPBUS_VIEWERS */
    int64_t spin_ns;     /* how long each wait spins before it sleeps */
    int64_t interval_ns; /* a wait returns an event at most once in this time */
};

enum snapbus_watch_events {
    SNAPBUS_KEYS_CHANGED = 1 << 0,
    SNAPBUS_WRITER_CHANGED = 1 << 1,  /* it ended, or a new one started */
    SNAPBUS_KEYS_STALE = 1 << 2,      /* a value has turned stale, or was so when it came */
    SNAPBUS_VIEWERS_CHANGED = 1 << 3, /* snapbus_watched() may have another answer for these keys */
};

/* Watches the keys that match, which need not exist yet. The patterns take up to 128 KiB together.
 * Waits up to 100 ms for the writer to accept the watch, and succeeds either way. */
int snapbus_watch_open(snapbus_reader *reader, const char *const *patterns, size_t count,
                       const struct snapbus_watch_options *options, snapbus_watch **watch);
void snapbus_watch_close(snapbus_watch *watch);

/* Blocks until something has happened since the last call, and returns the events above, or 0 at
 * the timeout. Keys that existed when the watch was opened count as changed. An event carries no
 * data: read, or refresh a snapshot, and now and then find nothing new. Signals do not end a wait.
 * -EINTR: snapbus_watch_interrupt(). -ESTALE: a new bus is ready for snapbus_reader_reopen(). */
int snapbus_watch_wait(snapbus_watch *watch, int64_t timeout_ns);

/* The descriptor of a SNAPBUS_POLLABLE watch. It belongs to the watch, and stays the same across
 * writers and buses. Poll it for reading, and never read it. A wait with timeout 0 that finds
 * nothing arms it, so this loses no change:
 *
 *     for (;;) {
 *         while (snapbus_watch_wait(watch, 0) > 0)
 *             pull();
 *         poll(&(struct pollfd){snapbus_watch_fd(watch), POLLIN}, 1, -1);
 *     }
 *
 * It also turns readable about once a second for housekeeping, with nothing to report. */
int snapbus_watch_fd(const snapbus_watch *watch);

/* Ends the present wait, or else the next one. Safe from any thread and from a signal handler. */
void snapbus_watch_interrupt(snapbus_watch *watch);

/* Returns 1 if the writer wakes this watch. Otherwise the watch looks every 100 ms and keeps
 * trying to connect; this returns 0, and snapbus_error() says why. */
int snapbus_watch_connected(const snapbus_watch *watch);

/* ---- Feeds: every change, in order ------------------------------------------------------ */

enum snapbus_feed_start {
    SNAPBUS_FROM_STATE,      /* the present state, and then every commit after it */
    SNAPBUS_FROM_NOW,        /* the commits after the feed was opened */
    SNAPBUS_FROM_GENERATION, /* the commits after `generation` of the bus `bus_id` */

    /* The commits that the log still holds, and those after them. It starts after any commit whose
     * keys alone took over a quarter of the log. */
    SNAPBUS_FROM_OLDEST,
};

struct snapbus_feed_options {
    uint32_t struct_size;
    uint32_t flags; /* SNAPBUS_POLLABLE, SNAPBUS_PASSIVE */
    uint32_t from;  /* enum snapbus_feed_start */
    uint32_t reserved;

    /* For SNAPBUS_FROM_GENERATION: those of an event that ended a commit, or of a snapshot. A bus
     * id of 0 means the present bus. The id of a bus that was restored after a clean stop works
     * too. */
    uint64_t bus_id;
    uint64_t generation;

    int64_t spin_ns; /* how long each wait spins before it sleeps */
};

/* Later releases may add kinds. Pass over an event of a kind that you do not know. */
enum snapbus_event_kind {
    SNAPBUS_EVENT_PUT,
    SNAPBUS_EVENT_DELETE,

    /* Forget every key. The puts that follow, up to the end of this commit, are a whole state. */
    SNAPBUS_EVENT_STATE,

    /* Changes were lost, or may have been, in the generations from `gap_start` to `generation`. The
     * events up to the next end of a commit make the state whole again. A `gap_start` of 0 means
     * that the bus is another one, whose generations do not compare.
     *
     * With a `key`, this stands for a put whose value was lost, and nothing else was. Forget that
     * key's value: it is not known until the key's next put. */
    SNAPBUS_EVENT_GAP,
};

enum snapbus_event_flags {
    /* The last event of a commit. All the events so far make a state that the bus had. */
    SNAPBUS_ENDS_COMMIT = 1 << 0,
    SNAPBUS_OF_STATE = 1 << 1, /* it brings you to a state, and is not from one commit */
    SNAPBUS_RETYPED = 1 << 2,  /* before this put, the key had another type */
};

/* It belongs to the feed, with all that it points to, and is valid until the next event. */
struct snapbus_event {
    uint32_t kind;   /* enum snapbus_event_kind */
    uint32_t flags;  /* enum snapbus_event_flags */
    const char *key; /* these two are NULL unless the event is about one key */
    const char *type;
    const void *value; /* for a put: aligned for its type, and followed by a zero byte */

    /* Of the value. A deletion has SNAPBUS_DELETED, and the key's last version or else 0. */
    struct snapbus_info info;

    /* The key's, with 0 for "none". A commit from before the feed was opened can have later ones.
     */
    const struct snapbus_slot_options *options;

    /* The feed's position once this commit has ended. */
    uint64_t bus_id;
    uint64_t generation;

    int64_t time_ns; /* when the commit reached the bus; 0 with SNAPBUS_OF_STATE */
    uint64_t gap_start;
    const struct snapbus_identity *writer; /* of the put or the deletion; NULL if it is not known */
};

/* Follows the keys that match, which need not exist yet. A feed reads the bus's log, and so needs
 * no writer. Like a watch it connects to the writer if it can: it is then woken, it counts as a
 * viewer, and the log holds its values up to a 64th of the log's size, and not only up to 512
 * bytes. It takes a larger value from the key's history, so give such a key the depth that the feed
 * needs. -ESTALE: a new bus is ready for snapbus_reader_reopen(). */
int snapbus_feed_open(snapbus_reader *reader, const char *const *patterns, size_t count,
                      const struct snapbus_feed_options *options, snapbus_feed **feed);
void snapbus_feed_close(snapbus_feed *feed);

/* Gives the next event and returns 1, or returns 0 at the timeout. Every commit of the feed's keys
 * comes once, whole and in order, or else lies in a gap. The writer never waits for a feed.
 *
 * With a timeout of 0 this is the call to spin on. It takes no lock. It allocates only for a state,
 * a new key, or a commit that is larger than any before. It makes system calls only to sleep, or to
 * connect to a new writer.
 *
 * -EINTR: snapbus_feed_interrupt(). -ESTALE: a new bus is ready for snapbus_reader_reopen(), and
 * the feed has given what it can of the old one. -EAGAIN: the writer outran the copy of a state for
 * a second. After any failure the feed goes on from where it was. */
int snapbus_feed_next(snapbus_feed *feed, const struct snapbus_event **event, int64_t timeout_ns);

/* Gives the position from which another feed would go on. It also moves past the commits of other
 * keys, so it can be later than the last event's. -EAGAIN: the feed is within a commit or a state.
 */
int snapbus_feed_position(const snapbus_feed *feed, uint64_t *bus_id, uint64_t *generation);

/* These are as for a watch. A call of snapbus_feed_next() that returns 0 arms the descriptor. */
int snapbus_feed_fd(const snapbus_feed *feed);
void snapbus_feed_interrupt(snapbus_feed *feed);
int snapbus_feed_connected(const snapbus_feed *feed);

/* ---- Writers ---------------------------------------------------------------------------- */

struct snapbus_writer_options {
    uint32_t struct_size;
    uint32_t flags;     /* SNAPBUS_NO_TIME, SNAPBUS_SET_GROUP, SNAPBUS_SET_CPU */
    uint64_t size;      /* the ceiling in bytes; default: that of the existing bus, or 1 GiB */
    uint32_t max_slots; /* default: that of the existing bus, or 65,536 */
    uint32_t mode;      /* 0600, the default; 0640 or 0644 let others read and watch */
    uint32_t group;
    uint32_t max_clients;          /* default: 4,096, or a third of the descriptor limit if less */
    uint32_t max_clients_per_user; /* default: half of max_clients */
    uint32_t reserved;

    /* 0, or 100 us to 1 s. With it, a commit wakes nobody and so never makes a system call. The
     * service thread wakes the watches of the keys that have changed, once in this time. */
    int64_t wake_interval_ns;
    uint64_t service_cpu;

    /* The bytes of recent commits that feeds can read: 4 KiB to 1 GiB, rounded up to a power of
     * two. They come on top of `size`. Default: that of the existing bus, or a 64th of `size`, from
     * 256 KiB to 16 MiB. That is at most 1 MiB if this process locks its memory, or if the file
     * system has under 256 MiB free. */
    uint64_t log_size;

    const char *name; /* by which readers know this writer; default: the program's */
};

/* Owns a bus in this process: creates it, or takes over its values in place. A region that
 * an earlier release has left is converted. Starts a service
 * thread named "snapbus", which accepts watches. That has all signals blocked, and the ordinary
 * scheduling policy. If the caller is pinned to one processor, it runs on the others.
 * -EBUSY: another writer is alive. -EEXIST: the bus has another size, max_slots or log_size.
 * -EPERM: one of its files belongs to another user. -ENOSPC: the file system is full.
 * -ENOMEM: the process locks its memory, and the bus is over RLIMIT_MEMLOCK. */
int snapbus_writer_open(const char *bus, const struct snapbus_writer_options *options,
                        snapbus_writer **writer);

struct snapbus_connect_options {
    uint32_t struct_size;
    uint32_t flags; /* SNAPBUS_LAZY, SNAPBUS_CHECK_OWNER, SNAPBUS_NONBLOCK, SNAPBUS_NO_RECONNECT */
    int64_t timeout_ns; /* for each wait on a daemon that makes no progress; default 10 s */
    uint32_t ring_size; /* 4 KiB to 256 MiB, rounded up to a power of two; default 1 MiB */
    uint32_t owner;

    /* Interrupts a blocked call. While a call waits for the daemon, it calls this with `context`,
     * on the same thread and at least every 100 ms. A result other than 0 ends the wait as a
     * timeout would, but with -EINTR in place of -ETIMEDOUT. The function must not use the writer.
     */
    int (*interrupted)(void *context);
    void *context;

    const char *name; /* by which readers know this writer; default: the program's */
};

/* Connects to snapbusd as one of many producers, and blocks for its answer. A producer uses the
 * calls below as an owner does, except where they say otherwise. Its commits are asynchronous. When
 * the daemon restarts or crashes, the next commit or flush reconnects, and sends again what was not
 * applied: no commit is lost, doubled or reordered unless a flush says so. Slots and claims carry
 * over. -ENOENT: no such bus. -ENOTCONN: no daemon serves it. -EACCES: you may not write to it.
 * -EPROTONOSUPPORT: the daemon is of a release that speaks another protocol. */
int snapbus_writer_connect(const char *bus, const struct snapbus_connect_options *options,
                           snapbus_writer **writer);

/* Discards the open frame. Committed values stay readable. A producer waits until its commits are
 * applied, as a flush does. If the daemon is suspended for the whole timeout, the commits stay in
 * its queue. The daemon logs each loss that no flush has reported. */
void snapbus_writer_close(snapbus_writer *writer);

/* snapbus_flush() and snapbus_writer_close() in one: the close that waits and reports. It returns
 * what the flush does, and the writer is closed whatever that is. After -ETIMEDOUT or -EINTR, the
 * commits that `lost` counts are applied only if the daemon that has them goes on. */
int snapbus_writer_finish(snapbus_writer *writer, uint32_t flags, uint64_t *lost);

/* Removes a bus and its values, and tells its readers. -EBUSY: its writer is alive. */
int snapbus_remove(const char *bus);

/* A zero field keeps what the key has, or gives a new key the default. These are no part of a
 * frame: they apply when an owner declares the key or a producer's put is staged, even if no commit
 * follows. A smaller depth then drops history. But a frame that fails gives back the space that its
 * puts took, for a greater depth or capacity too, and changes no time to live. Snapshots show them
 * from the key's next commit. */
struct snapbus_slot_options {
    uint32_t struct_size;
    uint32_t depth;     /* versions kept: 2 or more, rounded up to a power of two; default 4 */
    uint64_t capacity;  /* bytes that a type which varies always has; it grows on demand */
    int64_t max_age_ns; /* older values read as SNAPBUS_STALE; default SNAPBUS_FOREVER */

    /* snapbusd deletes the key once its newest value is this old. Up to 10 years; default
     * SNAPBUS_FOREVER. */
    int64_t ttl_ns;

    uint64_t flags; /* SNAPBUS_KEEP_TYPE */
};

/* Takes a handle for writing a key. An owner sets the space aside now. Readers see the key from
 * its first commit on. If the key has another type, that commit changes it and drops its history;
 * with SNAPBUS_KEEP_TYPE the put is refused with -EPROTOTYPE instead.
 * A NULL type keeps the key's own, or else means "bytes". The handle outlives deletion of the key.
 * -EINVAL: a bad key or type. -ENOSPC: the bus or its file system is full.
 * -ENOTSUP: a time to live, for an owner. */
int snapbus_declare(snapbus_writer *writer, const char *key, const char *type,
                    const struct snapbus_slot_options *options, snapbus_slot **slot);

/* Releases the handle. The key stays, and so does what was staged for it. */
void snapbus_slot_close(snapbus_slot *slot);

/* snapbus_stage() and snapbus_commit() in one. */
int snapbus_publish(snapbus_slot *slot, const void *value, size_t size);

/* The calls up to snapbus_commit() add to the writer's open frame. If one fails, so does the
 * frame's commit. The last put or delete of a key wins. */

/* Puts a value. Growing or recreating a slot can make a system call and fail with -ENOSPC.
 * -EMSGSIZE: the size is not that of the type, or a producer's frame has outgrown the bus. The
 * library does not look inside text or json. */
int snapbus_stage(snapbus_slot *slot, const void *value, size_t size);

/* Puts a value that you fill in place, at `*value`, before your next call on this writer (for an
 * owner: on this key, or to commit or abort). The bytes start out undefined. For an owner they are
 * in shared memory, so nothing is copied. */
int snapbus_reserve(snapbus_slot *slot, size_t size, void **value);

/* Keeps only the first bytes of the value that the writer's last call has reserved, for a value
 * whose size is not known until it is built. */
int snapbus_shorten(snapbus_slot *slot, size_t size);

/* Gives the puts that follow in this frame a time, in place of that of the commit. It is for values
 * that were old already when they came: from a sensor, a recording or another bus. A time in the
 * future counts as now. Times never fall within a key's history, so one that is before the key's
 * present value counts as that value's. To put an older value back, delete the key earlier in the
 * frame: its history then starts again. */
int snapbus_set_time(snapbus_writer *writer, int64_t time_ns);

/* Deletes the keys that match, if any do. */
int snapbus_delete(snapbus_writer *writer, const char *pattern);

/* Makes the commit fail with -ECANCELED unless the key has this version; 0 means "no such key".
 * A version never names two values, even after the daemon has restored the bus from its file. */
int snapbus_expect(snapbus_writer *writer, const char *key, uint64_t version);

enum snapbus_claim_flags {
    SNAPBUS_TAKE_OVER = 1 << 0,
    SNAPBUS_EPHEMERAL = 1 << 2, /* when the claim ends, its keys are deleted in one commit */
    SNAPBUS_WAIT = 1 << 3,      /* stand by until the keys are free, in the order of asking */
};

/* Makes this producer the only writer of the keys that match, until it closes or releases
 * them. Stage it first, and one in a frame. If another producer's claim overlaps, or a standby was
 * there before, the commit fails with -EBUSY; or, with
 * SNAPBUS_TAKE_OVER, that producer is fenced: its frames, even those that are queued, are dropped,
 * and its commits fail with -EKEYREVOKED for good. Writing under another's claim is -EPERM.
 * A claim outlives timeouts and the daemon's restarts, with no call by its producer. If the bus is
 * lost before the claim was saved, the next commit or flush renews it, and the later grant wins. */
int snapbus_claim(snapbus_writer *writer, const char *pattern, uint32_t flags);

struct snapbus_claim_options {
    uint32_t struct_size;
    uint32_t flags; /* SNAPBUS_TAKE_OVER or SNAPBUS_WAIT; SNAPBUS_EPHEMERAL */

    /* 0, or 1 ms to a day. A holder that makes no commit for this long is fenced, and loses all its
     * claims. Any commit renews it, even an empty one. */
    int64_t lease_ns;

    /* For SNAPBUS_WAIT; default SNAPBUS_FOREVER. After it the commit fails with -ETIMEDOUT. */
    int64_t timeout_ns;
};

/* The same, with options. Claiming a pattern again replaces its options. An owner has no rivals,
 * and refuses a lease or SNAPBUS_EPHEMERAL with -ENOTSUP. */
int snapbus_claim_with(snapbus_writer *writer, const char *pattern,
                       const struct snapbus_claim_options *options);

/* Ends the claim of exactly this pattern, after the rest of the frame. If a producer holds no such
 * claim, the frame fails with -ENOENT. For an owner, a claim and a release only check the pattern.
 */
int snapbus_release(snapbus_writer *writer, const char *pattern);

/* Ends the open frame, and makes all of it visible at one generation, or none of it.
 *
 * An owner's commit allocates nothing, and makes a system call only to wake a sleeping watch.
 * -ESTALE: the bus's file was deleted, so no reader can find it. Close the writer and open another.
 * That is noticed within a second, and a flush reports it too.
 *
 * A producer's commit queues the frame, and blocks while the queue is full or the daemon is away:
 * -ETIMEDOUT, -ENOTCONN, or with SNAPBUS_NONBLOCK -EAGAIN, and the frame was not sent. A frame that
 * is larger than the ring can block even so. Once the daemon refuses a frame it drops those behind
 * it, and commits return that error until snapbus_flush() has reported it. A frame with an
 * expectation, a claim or a release waits for its own outcome; -ECONNRESET means that this is not
 * known. The frame may still be applied. It was if the next flush returns 0. */
int snapbus_commit(snapbus_writer *writer);

/* Discards the open frame. Each slot that was staged may lose its oldest version from history. */
void snapbus_abort(snapbus_writer *writer);

enum snapbus_flush_flags { SNAPBUS_DURABLE = 1 << 0 };

/* Blocks until this writer's commits are visible, and with SNAPBUS_DURABLE until they are in the
 * daemon's state file on disk (-ENOTSUP if there is none). Reports and clears a refusal.
 * A slow save is no timeout. `lost`, which may be NULL, receives a count of commits:
 * -ETIMEDOUT, -EINTR, -EAGAIN: the latest ones, which are still queued. Flush again.
 * -ECONNRESET: those that may be missing, because the bus was lost before they were saved, or
 *     because the daemon cannot tell any more. This is reported once.
 * -ENOTCONN: none. The bus is gone, and no daemon has come to say what it restored.
 * A refusal: the latest ones, which were refused or dropped after they had returned. */
int snapbus_flush(snapbus_writer *writer, uint32_t flags, uint64_t *lost);

/* Returns 1 if a connected watch or feed covers this key, and 0 if none does. Passive ones, and
 * readers that only poll, do not count. A producer blocks to ask the daemon, but only after the
 * watches have changed. To sleep until they do, open a watch with SNAPBUS_VIEWERS. */
int snapbus_watched(snapbus_slot *slot);

/* The same for a key that needs no slot yet. A producer asks the daemon each time. */
int snapbus_watched_key(snapbus_writer *writer, const char *key);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
