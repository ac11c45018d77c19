/* The floor of a feed: a bare ring, as large as a bus's log. It keeps no state. Its receiver maps
 * the cells read-only, as a reader of snapbus must. Its sender waits while it is full. */
#include <sys/mman.h>

#include "peers/channel.h"

enum { RING_BYTES = 16 << 20, REPORT_EVERY = 4096, PREFETCH_AHEAD = 16 };

struct cell {
    APART _Atomic uint64_t sequence;
    _Alignas(32) uint64_t value[UPDATE_WORDS];
};

enum { CELLS = RING_BYTES / sizeof(struct cell) };

struct ring {
    struct cell cells[CELLS];
    _Atomic uint64_t taken; /* at most REPORT_EVERY behind the receiver */
};

static struct ring *ring;
static uint64_t taken; /* as far as this side knows */

static void prepare(struct entry *entry)
{
    entry->memory = shared_memory(sizeof *ring);
}

static void open_sender(const struct entry *entry)
{
    ring = entry->memory;
}

static void open_receiver(const struct entry *entry)
{
    ring = entry->memory;
    if (mprotect(ring->cells, sizeof ring->cells, PROT_READ) < 0)
        die("cannot protect the floor's memory: %m");
}

static void send_update(uint64_t sequence, const uint64_t *value)
{
    /* Pairs with the store of `taken` in poll_ring(). */
    while (sequence - taken > CELLS)
        taken = atomic_load_explicit(&ring->taken, memory_order_acquire);
    struct cell *cell = &ring->cells[sequence % CELLS];
    memcpy(cell->value, value, UPDATE_SIZE);
    atomic_store_explicit(&cell->sequence, sequence, memory_order_release);
    const char *later = (const char *)&ring->cells[(sequence + PREFETCH_AHEAD) % CELLS];
    __builtin_prefetch(later, 1);
    __builtin_prefetch(later + 64, 1);
}

static bool poll_ring(const struct sink *sink)
{
    const struct cell *cell = &ring->cells[(taken + 1) % CELLS];
    /* Pairs with the store of `sequence` in send_update(). */
    if (atomic_load_explicit(&cell->sequence, memory_order_acquire) != taken + 1)
        return false;
    uint64_t value[UPDATE_WORDS];
    memcpy(value, cell->value, UPDATE_SIZE);
    sink->take(value, NULL);
    taken++;
    if (taken % REPORT_EVERY == 0)
        atomic_store_explicit(&ring->taken, taken, memory_order_release);
    return true;
}

const struct channel ring_channel = {
    "floor", prepare, open_sender, open_receiver, send_update, poll_ring,
};
