/* Requests and answers of libmicrohttpd: who may ask, and the headers that each answer has. */
#pragma once

#include <microhttpd.h>

#include "support/text.h"

/* The one route that takes a POST, because the page's questions can be too long for a URL. */
#define PAGE_PATH "/api/page"

/* `hosts` are names that are allowed beside localhost and addresses, with commas between them.
 * Returns 0, or an HTTP status with the message set. */
unsigned http_check(struct MHD_Connection *connection, const char *method, const char *path,
                    const char *hosts);

/* A header of the request, or a parameter of its URL; or NULL. */
const char *http_header(struct MHD_Connection *connection, const char *name);
const char *http_parameter(struct MHD_Connection *connection, const char *name);

/* Each takes over what it sends. A text counts toward the budget until it has been sent. */
enum MHD_Result http_send(struct MHD_Connection *connection, unsigned status, const char *type,
                          struct MHD_Response *response);
enum MHD_Result http_send_text(struct MHD_Connection *connection, const char *type,
                               struct text *text);

/* Sends snapbus_error(). */
enum MHD_Result http_refuse(struct MHD_Connection *connection, unsigned status);

/* The same, with the status for a failure. */
enum MHD_Result http_fail(struct MHD_Connection *connection, int failure);
