/* What the scenarios have in common. */
#pragma once

#include "model.h"
#include "support/handles.h"
#include "writer/writer.h"

/* Less than a real log, so that a run can lap it. Only private copies of the geometry say so. */
enum { SMALL_LOG = 1024 };

/* Makes a check that fails end the run. */
void prepare_process(void);

/* Shares the parts of a region that a few small keys use. */
void share_region(const struct sb_region *region, size_t heap_bytes);

/* Owns a small bus that nobody serves, unless this thread calls sb_host_dispatch(). */
snapbus_writer *open_small_bus(const char *name);
snapbus_reader *read_small_bus(const char *name);
