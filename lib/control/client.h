/* A client's end of the writer's socket. No call blocks unless it takes a timeout. */
#pragma once

#include "control/message.h"
#include "region/region.h"

/* Connects to the writer of a region, and returns the socket. End it with sb_hang_up(). */
int sb_connect(const struct sb_paths *paths, const struct sb_region *region);

/* Sends a request. A writer that has already refused and hung up is left for the reply to tell. */
int sb_request(int socket, const struct sb_region *region, struct sb_packet *request);

/* Returns the result of the request with that serial, or -ETIMEDOUT. A success brings exactly
 * `fd_count` descriptors. */
int sb_await_reply(int socket, uint32_t serial, int64_t timeout_ns, int *fds, int fd_count);

/* Asks how many watches cover a key. `serial` differs from call to call. */
int sb_ask_viewers(int socket, const struct sb_region *region, const char *key, uint32_t serial,
                   int64_t timeout_ns);
