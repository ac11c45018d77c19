/* What must be known of a file before it is read: its end, the steps of its dates, and whether each
 * of the user's patterns matches anything in it. A pipe tells these only as it is read. */
#pragma once

#include "stream/playback.h"

struct survey {
    struct sb_buffer unmatched; /* struct sb_pattern */
    struct sb_timeline timeline;
    int64_t end_ns;
};

/* The patterns are valid, and stay in place. */
void survey_init(struct survey *survey, const char *const *patterns, size_t count);
void survey_deinit(struct survey *survey);

/* Reads the end of the file, and then as much of it as the patterns need. It fails only as
 * survey_check() does: damage is left for whoever reads the file next. */
int survey_file(struct survey *survey, const char *path);

/* For a key that the file has. */
void survey_note(struct survey *survey, const char *key);

/* For when all keys are noted. -ENOKEY names a pattern that has matched none. */
int survey_check(const struct survey *survey, const char *path);
