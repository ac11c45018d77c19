/* What the fuzzers share. Each file beside this one feeds one parser. */
#pragma once

#include "support/process.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Owns a new, small bus in a private directory. The caller serves its socket, if anybody does. */
snapbus_writer *fresh_bus(void);

/* The bus is intact, and each of its values prints as JSON that parses. */
void check_bus(void);

/* Checks the bus, closes the writer and removes the bus. */
void finish_bus(snapbus_writer *writer);

/* A file in memory with this content, at offset 0. */
int memory_file(const void *data, size_t size);

/* A value prints as JSON that, where the printer says so, gives a value that prints the same. */
void check_printing(const struct snapbus_item *item);
