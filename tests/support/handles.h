/* Short ways to open handles that must open. They close with the test, the newest first. */
#pragma once

#include "region/layout.h"
#include "support/payload.h"

#define OPTIONS(kind, ...)                                                                         \
    (&(struct snapbus_##kind##_options){sizeof(struct snapbus_##kind##_options), __VA_ARGS__})

#define OWN(...) own_bus(OPTIONS(writer, __VA_ARGS__))
#define CONNECT(...) connect_producer(OPTIONS(connect, __VA_ARGS__))
#define READER(...) open_reader(OPTIONS(reader, __VA_ARGS__))
#define DECLARE(writer, key, type, ...) declare(writer, key, type, OPTIONS(slot, __VA_ARGS__))
#define WATCH(reader, pattern, ...) open_watch(reader, pattern, OPTIONS(watch, __VA_ARGS__))
#define FEED(reader, pattern, ...) open_feed(reader, pattern, OPTIONS(feed, __VA_ARGS__))
#define CLAIM(writer, pattern, ...) claim(writer, pattern, OPTIONS(claim, __VA_ARGS__))
#define SNAPSHOT(reader, ...) open_snapshot(reader, (const char *[]){__VA_ARGS__, NULL})

snapbus_writer *own_bus(const struct snapbus_writer_options *options);
snapbus_writer *connect_producer(const struct snapbus_connect_options *options);
snapbus_reader *open_reader(const struct snapbus_reader_options *options);
snapbus_slot *declare(snapbus_writer *writer, const char *key, const char *type,
                      const struct snapbus_slot_options *options);
snapbus_key *open_key(snapbus_reader *reader, const char *name);
snapbus_snapshot *open_snapshot(snapbus_reader *reader, const char *const *patterns);

/* It has connected, if there is a writer, and its first event has been taken. */
snapbus_watch *open_watch(snapbus_reader *reader, const char *pattern,
                          const struct snapbus_watch_options *options);

/* It has connected, if there is a writer. */
snapbus_feed *open_feed(snapbus_reader *reader, const char *pattern,
                        const struct snapbus_feed_options *options);

/* Commits a claim, and returns what the commit does. */
int claim(snapbus_writer *writer, const char *pattern, const struct snapbus_claim_options *options);

/* Closes a handle early, and before it those that were taken from it. */
void release(void *handle);
void release_all(void);

/* Closes a producer without waiting for its commits, as the end of its process would. */
void abandon(snapbus_writer *writer);

/* Self-checking values. put() and erase() return when the change is visible. */
int stage_payload(snapbus_slot *slot, size_t size, uint64_t seed);
int stage(snapbus_writer *writer, const char *key, size_t size, uint64_t seed);
void put(snapbus_writer *writer, const char *key, uint64_t seed);
void erase(snapbus_writer *writer, const char *pattern);
uint64_t read_seed(snapbus_key *key, struct snapbus_info *info);

/* The key's seed, or ABSENT. */
#define ABSENT UINT64_MAX
uint64_t get(snapbus_reader *reader, const char *name);

struct snapbus_status status_of(const snapbus_reader *reader);

/* The path of the bus's region, with a suffix. */
const char *bus_file(const char *suffix);

/* Overwrites bytes of a file. */
void poke(const char *path, size_t offset, const void *bytes, size_t size);
