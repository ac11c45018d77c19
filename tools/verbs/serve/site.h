/* The bus as the server shows it: only the keys that it was started with. The server's one loop
 * owns this and all that uses it. */
#pragma once

#include "base/buffer.h"
#include "base/names.h"
#include "verbs/serve/http.h"

#define REQUEST_PATTERNS_MAX 1024
#define REQUEST_BYTES_MAX (UINT64_C(64) << 20) /* of the values that one request covers */

struct site {
    const char *bus;
    snapbus_reader *reader;
    struct snapbus_status status; /* of the last site_look() that succeeded */
    struct sb_filter shown;
    uint64_t series_max;
};

/* Renews the status. -ENOENT while there is no bus. */
int site_look(struct site *site);

/* The patterns of a request, narrowed to what is shown. All zero is empty. */
struct choice {
    struct sb_buffer patterns; /* pointers to copies */
    size_t given;              /* how many the request has */
};

int choice_add(struct choice *choice, const struct site *site, const char *pattern);

/* Adds each parameter of this name. */
int choice_read(struct choice *choice, const struct site *site, struct MHD_Connection *connection,
                const char *name);
void choice_deinit(struct choice *choice);

/* Each gives NULL for an empty choice. */
int choice_open_snapshot(const struct choice *choice, const struct site *site, uint32_t flags,
                         snapbus_snapshot **snapshot);
int choice_open_watch(const struct choice *choice, const struct site *site, snapbus_watch **watch);

/* Refuses a choice whose values are over the limit, without copying them. */
int choice_check_size(const struct choice *choice, const struct site *site);
int site_check_size(snapbus_snapshot *snapshot, uint64_t *bytes);
