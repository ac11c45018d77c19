/* Private copies of the writers that a snapshot or a feed has shown. All zero is none. */
#pragma once

#include "base/buffer.h"
#include "reader/reader.h"
#include "region/writers.h"

struct sb_known_writer {
    uint64_t number;
    struct snapbus_identity identity;
};

struct sb_identities {
    struct sb_buffer known; /* by place: a pointer to a struct sb_known_writer, or NULL */
    uint64_t bus_id;        /* that the numbers are of */
};

const struct snapbus_identity *sb_identities_learn(struct sb_identities *identities,
                                                   const snapbus_reader *reader, uint64_t number);

/* Returns NULL for a writer that is not known. A result is valid until a number is asked for that
 * has replaced this one in the bus's table. */
SB_INLINE const struct snapbus_identity *
sb_identities_find(struct sb_identities *identities, const snapbus_reader *reader, uint64_t number)
{
    size_t place = sb_writer_place(number);
    if (SB_LIKELY(place < SB_LENGTH(void *, &identities->known))) {
        const struct sb_known_writer *known = SB_ARRAY(void *, &identities->known)[place];
        if (SB_LIKELY(known && known->number == number))
            return &known->identity;
    }
    return sb_identities_learn(identities, reader, number);
}

/* For the numbers of this bus from now on. */
void sb_identities_use_bus(struct sb_identities *identities, uint64_t bus_id);
void sb_identities_deinit(struct sb_identities *identities);
