/* All that the bridge asks of NATS: connect, send and receive. Messages from one sender arrive in
 * order or not at all. A lost connection stays lost until link_connect() is called again. But the
 * link leaves a server that is about to stop by itself.
 *
 * -ENOLINK is any failure of the connection. */
#pragma once

#include "support/command.h"

#define SUBJECT_MAX 128
#define LINK_RETRY_NS (SB_SECOND / 4)

struct link;

/* Topics are what follows the subject and a dot. */
int link_open(const struct command *command, const char *subject, struct link **link);
void link_close(struct link *link);

/* Makes each message that comes also end a wait of this watch. Call it before link_listen(). */
void link_interrupts(struct link *link, snapbus_watch *watch);

/* One attempt at each server. A success replaces any connection. -EACCES: there is no point in
 * another. */
int link_connect(struct link *link);

/* Replaces the topics that it receives, of which there are up to two. Without a watch, messages
 * of all but the first can be up to `timeout_ns` late. */
int link_listen(struct link *link, const char *const *topics, size_t count);

/* The most bytes in a message. */
size_t link_room(const struct link *link);
int link_send(struct link *link, const char *topic, const void *head, size_t head_size,
              const void *body, size_t body_size);

/* Waits until the server has all that was sent. */
int link_flush(struct link *link, int64_t timeout_ns);

struct message {
    const char *topic;
    const uint8_t *data;
    size_t size;
};

/* Returns 1 for a message, which is valid until the next call, and 0 at the timeout. */
int link_receive(struct link *link, int64_t timeout_ns, struct message *message);

/* Logs a trouble, unless it is the last one over again. */
void link_complain(const char *text);
