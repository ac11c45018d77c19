/* What `top` knows of its buses: a row for each key, and which of them are shown in which order. */
#pragma once

#include "base/buffer.h"
#include "base/table.h"
#include "support/overview.h"

enum order { BY_KEY, BY_RATE, BY_BANDWIDTH, BY_AGE, BY_SIZE, ORDERS };

struct row {
    struct sb_named named;
    struct snapbus_info info;
    struct snapbus_identity writer;
    bool knows_writer;
    int64_t max_age_ns;
    uint64_t updates; /* since the rates were last worked out */
    double rate;
    uint32_t depth;
    int viewers;
    uint64_t viewers_serial; /* of the watches, when that was asked */
    char key[];
};

struct model {
    struct buses buses;
    struct overview overview;
    struct snapbus_status status; /* of all buses together */
    struct sb_table rows;
    struct sb_buffer shown; /* pointers to rows */
    char filter[SNAPBUS_KEY_MAX + 1];
    enum order order;
    bool reversed;
    bool outdated; /* `shown` must be created again */
    bool attached;
    int64_t now_ns;
    int64_t rated_at_ns;
    uint64_t rated_generation;
    double commit_rate;

    /* For each bus, to ask for viewers. */
    struct asking {
        int socket;
        int64_t failed_at_ns;
    } askings[BUSES_MAX];
    uint32_t serial;
    struct sb_buffer value;
};

int model_open(struct model *model, const struct command *command);
void model_close(struct model *model);

/* Takes in what changed. Without a bus it keeps the rows, and `attached` is false. */
void model_update(struct model *model);

/* Filters and sorts, if that is due. */
void model_arrange(struct model *model);

/* Only the rows on the screen are asked for these. -1 and false stand for "not known". */
int model_viewers(struct model *model, struct row *row);
bool model_value(struct model *model, const struct row *row, struct snapbus_item *item);

static inline size_t model_count(const struct model *model)
{
    return SB_LENGTH(void *, &model->shown);
}

static inline struct row *model_row(const struct model *model, size_t index)
{
    return SB_ARRAY(struct row *, &model->shown)[index];
}
