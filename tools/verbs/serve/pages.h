/* /api/page: the one question that the page asks again and again, and its reply.
 *
 * The question says all that the page wants and what it has already, so a reply may be lost and the
 * server may be restarted. The server keeps only a page's feeds, its watch and one value, for as
 * long as the page goes on asking. `page/link.js` has the members of both. */
#pragma once

#include "verbs/serve/site.h"

#define PAGES_MAX 128

struct pages {
    struct page *all[PAGES_MAX];
    size_t count;

    /* Every key that is shown, without values, while there is a page. */
    struct overview names;
    int64_t names_due_ns;
    int64_t names_changed_ns; /* on the wall clock, which makes it a tag that no other run has */
    size_t name_count;
};

enum MHD_Result pages_answer(struct pages *pages, struct site *site,
                             struct MHD_Connection *connection, const struct sb_buffer *body);

void pages_forget_idle(struct pages *pages, int64_t now_ns);
