/* The buses as the server shows them: only the keys that it was started with. The server's one loop
 * owns this and all that uses it. */
#pragma once

#include "support/overview.h"
#include "verbs/serve/http.h"

#define REQUEST_PATTERNS_MAX 1024
#define REQUEST_BYTES_MAX (UINT64_C(64) << 20) /* of the values that one request covers */

struct site {
    struct buses buses;
    struct snapbus_status status; /* of all buses together, at the last site_look() */
    struct sb_filter shown[BUSES_MAX];
    uint64_t series_max;
};

/* The buses need not exist yet. Close the site after a failure too. */
int site_open(struct site *site, const struct command *command);
void site_close(struct site *site);

/* Renews the status. -ENOENT while there is no bus. */
int site_look(struct site *site);

/* Finds a key's bus, and gives the key's name on that bus. NULL if the server does not show it. */
const char *site_locate(const struct site *site, const char *key, size_t *bus);

/* A key's item in an overview, under its name on its bus; or NULL. */
const struct snapbus_item *site_find(const struct site *site, const struct overview *overview,
                                     const char *key);

/* The patterns of a request, narrowed to what is shown. All zero is empty. */
struct choice {
    struct sb_buffer patterns[BUSES_MAX]; /* pointers to copies */
    size_t given;                         /* how many the request has */
};

int choice_add(struct choice *choice, const struct site *site, const char *pattern);

/* Adds one key, if it is shown. It does not count toward a request's limit. */
void choice_add_key(struct choice *choice, const struct site *site, const char *key);

/* Adds each parameter `pattern`, or else "*". */
int choice_read_patterns(struct choice *choice, const struct site *site,
                         struct MHD_Connection *connection);
void choice_deinit(struct choice *choice);

/* A bus with no chosen keys gets no snapshot and no watch. Close them after a failure too. */
int choice_open_overview(const struct choice *choice, const struct site *site, uint32_t flags,
                         struct overview *overview);
int choice_open_watches(const struct choice *choice, const struct site *site,
                        snapbus_watch *watches[BUSES_MAX]);

/* Opens an overview and refreshes it, so that its changes are all of its keys. */
int choice_look(const struct choice *choice, const struct site *site, uint32_t flags,
                struct overview *overview);

/* Refuses a choice whose values are over the limit, without copying them. */
int choice_check_size(const struct choice *choice, const struct site *site);
int site_check_size(const struct overview *overview, uint64_t *bytes);
