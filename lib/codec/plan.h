/* Reading a value of another type, by the names of its fields.
 *
 * A plan has a step for each node of the wanted type, which says where the found type has that
 * part. It is made from the found type's text with no memory of its own, so that a read need not
 * allocate when it meets a new type. Neither that text nor a value is trusted: both may be in
 * shared memory, and change meanwhile.
 */
#pragma once

#include "codec/type.h"

struct sb_step_to_part {
    uint32_t offset;       /* in its record */
    uint32_t element_size; /* for an array */
    bool is_same;          /* it has the same bytes, apart from the offsets of spans */
    bool is_tail;
};

struct sb_plan {
    const snapbus_type *type;
    struct sb_step_to_part *steps; /* NULL unless the type ends in "..." */
};

/* In place of the most bytes of a value that are the reader's: it must be converted. */
#define SB_CONVERTS 0

/* `type` may be NULL, for a plan that is never used. */
int sb_plan_init(struct sb_plan *plan, const snapbus_type *type);
void sb_plan_deinit(struct sb_plan *plan);

/* Fails as snapbus_type_accepts() does. Gives the most bytes of a value that are the reader's. */
int sb_plan_make(struct sb_plan *plan, const char *found, size_t size, uint32_t *most);

/* After that has failed, adds the key to the message. */
void sb_explain_type(const struct sb_plan *plan, const char *key, const char *found, size_t size);

/* As sb_plan_make(), by names, whether the type ends in "..." or not. The plan has steps. */
int sb_plan_match(struct sb_plan *plan, const char *found, size_t size, uint32_t *most);

/* As snapbus_type_convert(), for the type that the plan has last matched. */
int sb_plan_convert(const struct sb_plan *plan, const void *value, size_t size, void *buffer,
                    size_t room);
