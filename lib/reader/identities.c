#include "reader/identities.h"

#include <stdlib.h>

int snapbus_identify(const snapbus_reader *reader, uint64_t writer,
                     struct snapbus_identity *identity)
{
    if (!reader->region.header || !sb_writers_read(&reader->region, writer, identity))
        return sb_fail_constant(ENOENT, "the bus does not know that writer");
    return 0;
}

static struct sb_known_writer *make_place(struct sb_buffer *known, size_t place)
{
    while (SB_LENGTH(void *, known) <= place)
        if (sb_buffer_append(known, &(void *){NULL}, sizeof(void *)) < 0)
            return NULL;
    void **writer = &SB_ARRAY(void *, known)[place];
    if (!*writer)
        *writer = malloc(sizeof(struct sb_known_writer));
    return *writer;
}

const struct snapbus_identity *sb_identities_learn(struct sb_identities *identities,
                                                   const snapbus_reader *reader, uint64_t number)
{
    struct snapbus_identity identity;
    if (identities->bus_id != reader->region.bus_id ||
        !sb_writers_read(&reader->region, number, &identity))
        return NULL;
    struct sb_known_writer *writer = make_place(&identities->known, sb_writer_place(number));
    if (!writer)
        return NULL;
    *writer = (struct sb_known_writer){number, identity};
    return &writer->identity;
}

void sb_identities_use_bus(struct sb_identities *identities, uint64_t bus_id)
{
    if (identities->bus_id != bus_id)
        sb_identities_deinit(identities);
    identities->bus_id = bus_id;
}

void sb_identities_deinit(struct sb_identities *identities)
{
    for (size_t i = 0; i < SB_LENGTH(void *, &identities->known); i++)
        free(SB_ARRAY(void *, &identities->known)[i]);
    sb_buffer_free(&identities->known);
}
