/* A message with strings and arrays, from one C++ value into another, on one core. */
#include "peers/messages.h"
#include "scenarios/scenarios.h"

enum { BATCH = 256, BATCHES = 32, BYTES = 592 /* on the bus */ };

static void pass_messages(struct entry *entry)
{
    bool is_ours = strcmp(entry->subject, "snapbus") == 0;
    for (uint32_t number = 1; next_round(entry);) {
        for (int i = 0; i < BATCHES; i++, number += BATCH) {
            uint64_t start = now();
            if (!(is_ours ? pass_through_snapbus : pass_through_protobuf)(entry->name, number,
                                                                          BATCH))
                die("a message arrived damaged");
            record(entry, span_ns(start, now()) / BATCH);
        }
    }
}

void add_message(void)
{
    const struct entry *ours =
        add_floor((struct entry){"snapbus", "publish and read", BYTES, .sides = {pass_messages}});
    add_entry((struct entry){"protobuf", "serialise and parse", BYTES, .base = ours, .ours = ours,
                             .sides = {pass_messages}});
}
