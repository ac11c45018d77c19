#include "verbs/serve/http.h"

#include <arpa/inet.h>
#include <stdlib.h>

#include "support/command.h"
#include "verbs/serve/budget.h"

enum { HOST_MAX = 255 };

static const char *const headers[][2] = {
    {"Content-Security-Policy",
     "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self'; "
     "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"},
    {"Cross-Origin-Resource-Policy", "same-origin"},
    {"X-Content-Type-Options", "nosniff"},
    {"Referrer-Policy", "no-referrer"},
    {"Cache-Control", "no-store"},
    {"X-Accel-Buffering", "no"}, /* or nginx would hold events back */
};

const char *http_header(struct MHD_Connection *connection, const char *name)
{
    return MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);
}

const char *http_parameter(struct MHD_Connection *connection, const char *name)
{
    return MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, name);
}

static bool is_listed(const char *list, const char *name)
{
    for (size_t size; *list; list += size + (list[size] == ',')) {
        size = strcspn(list, ",");
        if (size == strlen(name) && strncasecmp(list, name, size) == 0)
            return true;
    }
    return false;
}

/* Another site can point a name of its own at this machine, but it cannot be an address. */
static bool is_allowed_host(const char *host, const char *hosts)
{
    char name[HOST_MAX + 1];
    bool has_brackets = *host == '[';
    size_t size = strcspn(host + has_brackets, has_brackets ? "]" : ":");
    if (!size || size > HOST_MAX)
        return false;
    sb_copy_text(name, host + has_brackets, size);
    struct in6_addr address;
    if (inet_pton(has_brackets ? AF_INET6 : AF_INET, name, &address) == 1)
        return true;
    return strcasecmp(name, "localhost") == 0 || is_listed(hosts, name);
}

/* A link from another site may open the page. Nothing else may come from there. */
static bool is_from_elsewhere(struct MHD_Connection *connection, const char *path, const char *host)
{
    const char *origin = http_header(connection, "Origin");
    const char *site = http_header(connection, "Sec-Fetch-Site");
    const char *authority = origin ? strstr(origin, "://") : NULL;
    if (origin && (!authority || strcasecmp(authority + 3, host) != 0))
        return true;
    return site && !is_listed("same-origin,none", site) && strcmp(path, "/") != 0;
}

unsigned http_check(struct MHD_Connection *connection, const char *method, const char *path,
                    const char *hosts)
{
    const char *host = http_header(connection, "Host");
    if (!host || !is_allowed_host(host, hosts)) {
        sb_error_constant("this server does not answer to that name: see --allow-host");
        return MHD_HTTP_FORBIDDEN;
    }
    if (is_from_elsewhere(connection, path, host)) {
        sb_error_constant("this server answers no other origin");
        return MHD_HTTP_FORBIDDEN;
    }
    bool is_of_page = strcmp(method, "POST") == 0 && strcmp(path, PAGE_PATH) == 0;
    if (!is_of_page && strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0) {
        sb_error_constant("this server only reads: use GET");
        return MHD_HTTP_METHOD_NOT_ALLOWED;
    }
    return 0;
}

enum MHD_Result http_send(struct MHD_Connection *connection, unsigned status, const char *type,
                          struct MHD_Response *response)
{
    MHD_add_response_header(must(response), "Content-Type", type);
    for (size_t i = 0; i < SB_COUNT(headers); i++)
        MHD_add_response_header(response, headers[i][0], headers[i][1]);
    if (status == MHD_HTTP_METHOD_NOT_ALLOWED)
        MHD_add_response_header(response, "Allow", "GET, HEAD");
    if (status == MHD_HTTP_UNAUTHORIZED)
        MHD_add_response_header(response, "WWW-Authenticate", "Bearer");
    enum MHD_Result result = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return result;
}

struct unsent {
    char *data;
    uint64_t held;
};

static void free_unsent(void *context)
{
    struct unsent *unsent = context;
    budget_claim(&unsent->held, 0);
    free(unsent->data);
    free(unsent);
}

enum MHD_Result http_send_text(struct MHD_Connection *connection, const char *type,
                               struct text *text)
{
    text_end(text);
    struct unsent *unsent = must(malloc(sizeof *unsent));
    *unsent = (struct unsent){text->data};
    int r = budget_claim(&unsent->held, text->size);
    if (r < 0) {
        free_unsent(unsent);
        return http_fail(connection, r);
    }
    return http_send(connection, MHD_HTTP_OK, type,
                     MHD_create_response_from_buffer_with_free_callback_cls(text->size, text->data,
                                                                            free_unsent, unsent));
}

enum MHD_Result http_refuse(struct MHD_Connection *connection, unsigned status)
{
    struct text text;
    text_begin(&text);
    sb_escape(text.out, snapbus_error(), strlen(snapbus_error()));
    fputc('\n', text.out);
    text_end(&text);
    return http_send(connection, status, "text/plain; charset=utf-8",
                     MHD_create_response_from_buffer(text.size, text.data, MHD_RESPMEM_MUST_FREE));
}

enum MHD_Result http_fail(struct MHD_Connection *connection, int failure)
{
    switch (failure) {
    case -EINVAL:
    case -ENAMETOOLONG:
    case -ERANGE:
    case -E2BIG:
        return http_refuse(connection, MHD_HTTP_BAD_REQUEST);
    case -ENOKEY:
        return http_refuse(connection, MHD_HTTP_NOT_FOUND);
    default:
        return http_refuse(connection, MHD_HTTP_SERVICE_UNAVAILABLE);
    }
}
