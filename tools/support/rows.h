/* Asking the writer of a bus for a list. */
#pragma once

#include "base/buffer.h"
#include "codec/rows.h"

/* Texts in the rows may lack their zero byte. */
int rows_ask_claims(const char *bus, int64_t timeout_ns, struct sb_buffer *rows);
int rows_ask_clients(const char *bus, int64_t timeout_ns, struct sb_buffer *rows);
