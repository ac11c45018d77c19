#include "support/inspect_id.h"

#include "reader/reader.h"

uint64_t inspect_bus_id(const snapbus_reader *reader)
{
    return reader->region.bus_id;
}
