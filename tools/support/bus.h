/* Opening the bus for a verb, with advice when it is not there. */
#pragma once

#include "support/command.h"

const char *bus_name(const struct command *command);

/* Adds to the message how to start a daemon, if that is the cure. Returns `result`. */
int bus_advise(const struct command *command, int result);
/* The name of the verb as a writer, and in the list of clients. */
const char *bus_client_name(const struct command *command);

int bus_connect(const struct command *command, snapbus_writer **writer);

#define SYNC_FLAG                                                                                  \
    {                                                                                              \
        "sync", NULL, "wait until the change is in the daemon's state file"                        \
    }

/* After a flush: waits for the state file, if the command has SYNC_FLAG. */
int bus_sync(const struct command *command, snapbus_writer *writer);

/* Opens a reader that follows each new bus. `flags` are further flags of the reader. */
int bus_open(const struct command *command, uint32_t flags, snapbus_reader **reader);

/* The keys that match, as they are now. */
struct view {
    snapbus_reader *reader;
    snapbus_snapshot *snapshot;
    uint64_t bus_id; /* of the bus that the snapshot shows */
    struct snapbus_status status;
};

int view_open(struct view *view, const struct command *command, const char *const *patterns,
              size_t count, uint32_t snapshot_flags);
void view_close(struct view *view);

/* The same for the first operand, which is a key. -ENOKEY if it has no value. */
int view_open_key(struct view *view, const struct command *command,
                  const struct snapbus_item **item);

/* The type that a key has now, or NULL. Valid until the next call. */
const char *bus_type_of(snapbus_reader *reader, const char *key);

/* "alive (snapbusd, pid 12)", and so on. Valid until the next call. */
const char *bus_writer_text(const struct snapbus_status *status);

/* Calls `visit` for each bus that has any file, in the order of their names. */
int bus_each(void (*visit)(const char *name, void *context), void *context);

/* For the verbs that list every bus, and use none of its values. */
int bus_open_whoever_owns(const char *name, uid_t *owner, snapbus_reader **reader);

/* Whether the other verbs refuse the bus for its owner. If so, snapbus_error() says why. */
bool bus_is_of_stranger(const char *name);
