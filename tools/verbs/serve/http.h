/* Requests and answers of libmicrohttpd: who may ask, and the headers that each answer has. */
#pragma once

#include <microhttpd.h>
#include <stdio.h>

#include "base/base.h"

/* Text that is being composed in memory. It must not move until it has ended. */
struct text {
    FILE *out;
    char *data;
    size_t size;
};

void text_begin(struct text *text);

/* Brings `data` and `size` up to date, and leaves the stream open. */
void text_flush(struct text *text);

/* Then `data` is the caller's, to free. */
void text_end(struct text *text);

/* `hosts` are names that are allowed beside localhost and addresses, with commas between them.
 * Returns 0, or an HTTP status with the message set. */
unsigned http_check(struct MHD_Connection *connection, const char *method, const char *path,
                    const char *hosts);

/* A parameter of the URL, or NULL. */
const char *http_parameter(struct MHD_Connection *connection, const char *name);

/* Each takes over what it sends. */
enum MHD_Result http_send(struct MHD_Connection *connection, unsigned status, const char *type,
                          struct MHD_Response *response);
enum MHD_Result http_send_text(struct MHD_Connection *connection, const char *type,
                               struct text *text);

/* Sends snapbus_error(). */
enum MHD_Result http_refuse(struct MHD_Connection *connection, unsigned status);

/* The same, with the status for a failure. */
enum MHD_Result http_fail(struct MHD_Connection *connection, int failure);
