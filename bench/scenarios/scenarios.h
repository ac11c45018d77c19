/* Each of these adds the entries of one scenario. docs/benchmarks.md says what they measure. */
#pragma once

#include "peers/transport.h"

void enter_spin(void), enter_futex(void), enter_eventfd(void), enter_paced(void);
void enter_zero_copy(void), enter_daemon_spin(void);
void enter_read(void), enter_publish(void);
void enter_snapshot(void), enter_changes(void), enter_scale(void);
void enter_fanout(void), enter_ingest(void), enter_bridge(void);

/* Entries to start from: one-way latency, and a loop of writes. */
struct entry latency_model(int mode, size_t size);
struct entry publish_model(size_t size);

static inline uint64_t clamp(uint64_t value, uint64_t least, uint64_t most)
{
    return value < least ? least : value > most ? most : value;
}

static inline void close_transport(const struct entry *entry)
{
    if (entry->transport->close)
        entry->transport->close();
}
