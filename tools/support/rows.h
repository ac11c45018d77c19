/* Asking the writer of a bus for a list. */
#pragma once

#include "base/buffer.h"
#include "control/message.h"

/* `kind` is SB_CLAIMS or SB_CLIENTS. Texts in the rows may lack their zero byte. */
int rows_ask(const char *bus, enum sb_message_kind kind, size_t row_size, int64_t timeout_ns,
             struct sb_buffer *rows);
