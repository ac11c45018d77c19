/* Which bus a reader is on. */
#pragma once

#include <snapbus.h>

/* Right after a refresh, this is the bus that the snapshot shows. snapbus_reader_status() cannot
 * tell that, since it moves a reader with SNAPBUS_FOLLOW on to a newer bus. */
uint64_t inspect_bus_id(const snapbus_reader *reader);
