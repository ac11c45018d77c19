/* The buses of a verb that takes --bus several times. With more than one, each key and each pattern
 * starts with the name of its bus and a slash. */
#pragma once

#include "base/buffer.h"
#include "stream/items.h"
#include "support/bus.h"

struct named_bus {
    char name[SNAPBUS_NAME_MAX + 1];
    char prefix[SNAPBUS_NAME_MAX + 2]; /* empty if the verb has one bus */
    struct command command;            /* for this bus alone: its operands are its own patterns */
    struct sb_buffer patterns;

    /* After buses_open(). */
    snapbus_reader *reader;       /* it follows each new bus */
    struct snapbus_status status; /* of the last look that has found the bus */
    bool is_there;                /* at the last look */
};

struct buses {
    struct named_bus all[BUSES_MAX];
    size_t count;
    char names[BUSES_MAX * (SNAPBUS_NAME_MAX + 1)]; /* with commas between them */
};

/* The patterns are the operands from `first` on. It leaves out a bus that no pattern is for, and
 * refuses a pattern that is for no bus. */
void buses_init(struct buses *buses, const struct command *command, size_t first);
void buses_deinit(struct buses *buses);

/* Opens the readers, and looks. With `waits`, a bus need not exist yet, which is then logged. */
int buses_open(struct buses *buses, bool waits);

/* Renews each status. -ENOENT if none of the buses is there. */
int buses_look(struct buses *buses);

/* The sum of the statuses of the buses that are there. It is alive only if all buses are. */
struct snapbus_status buses_total(const struct buses *buses);

static inline bool buses_have_prefixes(const struct buses *buses)
{
    return *buses->all[0].prefix;
}

/* What a pattern of the user means on one bus, or NULL if it is not for that bus. */
const char *bus_pattern(const struct named_bus *bus, const char *pattern);

/* Refuses the usage unless the pattern is valid, and for one of the buses. */
void buses_check_pattern(const struct buses *buses, const struct command *command,
                         const char *pattern);

/* The user's name for a key or a pattern of a bus. Valid until the next call. */
const char *bus_key(const struct named_bus *bus, const char *key);

/* The reverse, for such a name. It gives the bus's index, and moves `key` past the prefix. */
size_t buses_find(const struct buses *buses, const char **key);

/* An item under the user's name for its key. If that needs a copy, `copies` keeps it until
 * bus_items_forget(). */
const struct snapbus_item *bus_item(const struct named_bus *bus, const struct snapbus_item *item,
                                    struct sb_buffer *copies);
void bus_items_forget(struct sb_buffer *copies);
