/* The routes that answer at once. */
#pragma once

#include "verbs/serve/site.h"

typedef enum MHD_Result answer_function(struct site *site, struct MHD_Connection *connection);

answer_function answer_dump, answer_keys, answer_history, answer_metrics;

/* The page's files, in files.c. */
enum MHD_Result answer_file(struct MHD_Connection *connection, const char *path);

/* Fails if the plotting library is not installed. */
int files_check(void);
