/* Each of these adds the entries of one scenario. docs/benchmarks.md says what they measure. */
#pragma once

#include "peers/transport.h"

void add_spin(void), add_futex(void), add_eventfd(void), add_paced(void);
void add_zero_copy(void), add_daemon_spin(void);
void add_read(void), add_read_many(void), add_publish(void);
void add_snapshot(void), add_changes(void), add_refresh(void), add_scale(void);
void add_control(void), add_unrelated(void), add_neighbours(void), add_mass_expiry(void);
void add_fanout(void), add_ingest(void), add_expiry(void), add_failover(void), add_bridge(void);
void add_feed(void), add_memory(void), add_resize(void), add_record(void), add_durable(void);
void add_message(void);

/* The rows of `read` and `publish` with many keys. */
void add_random_reads(size_t size);
void add_random_publishes(size_t size);

/* Entries to start from: one-way latency, and a loop of writes. */
struct entry latency_model(int mode, size_t size);
struct entry publish_model(size_t size);

static inline uint64_t clamp(uint64_t value, uint64_t least, uint64_t most)
{
    if (value < least)
        return least;
    return value > most ? most : value;
}

static inline void close_transport(const struct entry *entry)
{
    if (entry->transport->close)
        entry->transport->close();
}
