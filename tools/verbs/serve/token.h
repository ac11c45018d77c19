/* The secret that lets a request in: where it comes from, and how a request shows it. */
#pragma once

#include "support/secret.h"
#include "verbs/serve/http.h"

struct token {
    char text[SECRET_MAX + 1];
};

int token_make(struct token *token);

/* Reads a file that only its owner can read, or creates such a file with a new token. */
int token_load(struct token *token, const char *path);

/* Whether the request has the token: in its URL, in its cookie, or as a bearer's. */
bool token_admits(const struct token *token, struct MHD_Connection *connection);

/* For a request with a token in its URL. Sets the cookie, and leads on to the page, so that the
 * token does not stay in the address bar. */
enum MHD_Result token_trade(const struct token *token, struct MHD_Connection *connection);
enum MHD_Result token_refuse(struct MHD_Connection *connection);
