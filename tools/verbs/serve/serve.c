/* The server: its socket, its routes, and the one loop that drives libmicrohttpd and the viewers.
 */
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>

#include "support/bus.h"
#include "support/output.h"
#include "support/stop.h"
#include "verbs/serve/answers.h"
#include "verbs/serve/pages.h"
#include "verbs/serve/token.h"
#include "verbs/serve/viewer.h"
#include "verbs/verbs.h"

#define LISTEN_DEFAULT "127.0.0.1:7627"

enum {
    CONNECTIONS_MAX = 512,
    IDLE_SECONDS = 30,
    CONNECTION_BYTES = 256 << 10, /* for a request's head, and then for sending */
    BODY_BYTES = 256 << 10,
    UNSENT_BYTES = 32 << 10, /* in the kernel, so that a slow viewer's frames are not old */
};

struct server {
    int64_t look_at_ns;
    struct site site;
    struct viewers viewers;
    struct pages pages;
    const char *hosts;
    bool needs_token;
    struct token token;
    struct MHD_Daemon *http;
    int connections;
};

static const struct {
    const char *path;
    answer_function *answer;
} routes[] = {{"/api/dump", answer_dump},
              {"/api/keys", answer_keys},
              {"/api/history", answer_history},
              {"/metrics", answer_metrics}};

static answer_function *find_route(const char *path)
{
    for (size_t i = 0; i < SB_COUNT(routes); i++)
        if (strcmp(path, routes[i].path) == 0)
            return routes[i].answer;
    return NULL;
}

/* The page's files hold nothing of the bus. They need no token, so that the page can ask for it. */
static enum MHD_Result answer(struct server *server, struct MHD_Connection *connection,
                              const char *path, const struct sb_buffer *body)
{
    if (server->needs_token && strcmp(path, "/") == 0 && http_parameter(connection, "token"))
        return token_trade(&server->token, connection);
    answer_function *route = find_route(path);
    bool is_watch = strcmp(path, "/api/watch") == 0;
    if (!route && !is_watch && strcmp(path, PAGE_PATH) != 0)
        return answer_file(connection, path);
    if (server->needs_token && !token_admits(&server->token, connection))
        return token_refuse(connection);
    if (route)
        return route(&server->site, connection);
    if (is_watch)
        return viewers_add(&server->viewers, &server->site, connection);
    return pages_answer(&server->pages, &server->site, connection, body);
}

/* It is called for the head, for each piece of the body, and at the end. An answer before the end
 * closes the connection. */
static enum MHD_Result on_request(void *context, struct MHD_Connection *connection,
                                  const char *path, const char *method, const char *version,
                                  const char *piece, size_t *piece_size, void **state)
{
    struct server *server = context;
    struct sb_buffer *body = *state;
    (void)version;
    if (!body) {
        unsigned refusal = http_check(connection, method, path, server->hosts);
        if (refusal)
            return http_refuse(connection, refusal);
        *state = must(calloc(1, sizeof *body));
        return MHD_YES;
    }
    if (*piece_size) {
        if (body->size <= BODY_BYTES)
            memcpy(must(sb_buffer_extend(body, *piece_size)), piece, *piece_size);
        *piece_size = 0;
        return MHD_YES;
    }
    if (body->size <= BODY_BYTES)
        return answer(server, connection, path, body);
    sb_error_constant("a request has at most 256 KiB");
    return http_refuse(connection, MHD_HTTP_CONTENT_TOO_LARGE);
}

static void end_request(void *context, struct MHD_Connection *connection, void **state,
                        enum MHD_RequestTerminationCode code)
{
    (void)context, (void)connection, (void)code;
    if (*state)
        sb_buffer_free(*state);
    free(*state);
    *state = NULL;
}

/* It closes the others at once. At its own limit, libmicrohttpd would leave them waiting. */
static enum MHD_Result on_connection(void *context, const struct sockaddr *address, socklen_t size)
{
    struct server *server = context;
    (void)address, (void)size;
    return server->connections < CONNECTIONS_MAX ? MHD_YES : MHD_NO;
}

static void count_connection(void *context, struct MHD_Connection *connection, void **state,
                             enum MHD_ConnectionNotificationCode code)
{
    struct server *server = context;
    (void)connection, (void)state;
    server->connections += code == MHD_CONNECTION_NOTIFY_STARTED ? 1 : -1;
}

/* "HOST:PORT" or "[ADDRESS]:PORT". Without a host it is loopback. */
static struct addrinfo *find_address(const struct command *command, const char *given)
{
    char host[NI_MAXHOST] = "127.0.0.1";
    const char *colon = strrchr(given, ':');
    const char *port = colon ? colon + 1 : given;
    bool has_brackets = *given == '[' && colon && colon[-1] == ']';
    if (colon && colon != given)
        snprintf(host, sizeof host, "%.*s", (int)(colon - given) - 2 * has_brackets,
                 given + has_brackets);
    if (sb_parse_count(port, UINT16_MAX, &(uint64_t){0}) < 0)
        command_refuse(command,
                       "--listen is ADDRESS:PORT, such as " LISTEN_DEFAULT ", not '%.100s'", given);
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    struct addrinfo *found;
    int error = getaddrinfo(host, port, &hints, &found);
    if (error)
        command_refuse(command, "--listen '%.100s': %s", given, gai_strerror(error));
    return found;
}

static int open_socket(const struct command *command, int *fd)
{
    const char *given =
        flag_text(command, "listen") ? flag_text(command, "listen") : LISTEN_DEFAULT;
    struct addrinfo *address = find_address(command, given);
    *fd = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    int r = 0;
    if (*fd < 0 || setsockopt(*fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
        setsockopt(*fd, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &(int){UNSENT_BYTES}, sizeof(int)) < 0 ||
        bind(*fd, address->ai_addr, address->ai_addrlen) < 0 || listen(*fd, SOMAXCONN) < 0)
        r = sb_fail_errno("cannot listen on %s, which --listen can change", given);
    freeaddrinfo(address);
    return r;
}

static int announce(const struct server *server, int fd)
{
    struct sockaddr_storage address = {0};
    socklen_t size = sizeof address;
    char host[NI_MAXHOST];
    char port[NI_MAXSERV];
    if (getsockname(fd, (struct sockaddr *)&address, &size) < 0 ||
        getnameinfo((struct sockaddr *)&address, size, host, sizeof host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV) != 0)
        return sb_fail_errno("cannot find the address that it listens on");
    bool is_loopback = strncmp(host, "127.", 4) == 0 || strcmp(host, "::1") == 0;
    if (!is_loopback && server->needs_token)
        sb_log("warning: the token and the values cross the network without encryption");
    else if (!is_loopback)
        sb_log("warning: whoever can reach this address can read these keys");
    printf(strchr(host, ':') ? "http://[%s]:%s/" : "http://%s:%s/", host, port);
    if (server->needs_token)
        printf("?token=%s", server->token.text);
    putchar('\n');
    if (fflush(stdout) != 0)
        return sb_fail_errno("cannot print the URL");
    return 0;
}

static int choose_token(struct server *server, const struct command *command)
{
    command_exclude(command, "token-file", "no-token");
    server->needs_token = !flag_text(command, "no-token");
    if (!server->needs_token)
        return 0;
    int r = output_make_private(); /* the URL goes there */
    if (r < 0)
        return r;
    const char *path = flag_text(command, "token-file");
    return path ? token_load(&server->token, path) : token_make(&server->token);
}

static int start(struct server *server, const struct command *command)
{
    int r = choose_token(server, command);
    if (r < 0)
        return r;
    int fd;
    r = open_socket(command, &fd);
    if (r < 0) {
        sb_close(&fd);
        return r;
    }
    server->http = MHD_start_daemon(
        MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME, 0, on_connection, server, on_request, server,
        MHD_OPTION_LISTEN_SOCKET, fd, MHD_OPTION_CONNECTION_LIMIT, 2U * CONNECTIONS_MAX,
        MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_SECONDS, MHD_OPTION_CONNECTION_MEMORY_LIMIT,
        (size_t)CONNECTION_BYTES, MHD_OPTION_NOTIFY_CONNECTION, count_connection, server,
        MHD_OPTION_NOTIFY_COMPLETED, end_request, NULL, MHD_OPTION_END);
    if (!server->http)
        return sb_fail(EIO, "libmicrohttpd does not start");
    return announce(server, fd);
}

static void take_turn(struct server *server)
{
    struct pollfd fds[1 + VIEWERS_MAX];
    fds[0] = (struct pollfd){MHD_get_daemon_info(server->http, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd,
                             POLLIN, 0};
    int64_t until_ns = viewers_prepare(&server->viewers, fds + 1);
    until_ns = SB_MIN(until_ns, server->look_at_ns);
    MHD_UNSIGNED_LONG_LONG wait_ms;
    if (MHD_get_timeout(server->http, &wait_ms) == MHD_YES) {
        int64_t due_ns = sb_now_ns() + (int64_t)SB_MIN(wait_ms, 1000U) * SB_MILLISECOND;
        until_ns = SB_MIN(until_ns, due_ns);
    }
    poll_until(fds, 1 + server->viewers.count, until_ns);
    viewers_serve(&server->viewers, &server->site, fds + 1);
    MHD_run(server->http);
    if (sb_now_ns() < server->look_at_ns)
        return;
    /* So that it lets go of a region which the bus has left, although nobody asks for anything. */
    site_look(&server->site);
    pages_forget_idle(&server->pages, sb_now_ns());
    server->look_at_ns = sb_now_ns() + SB_SECOND;
}

static int serve(struct server *server, const struct command *command)
{
    int r = site_open(&server->site, command);
    if (r < 0)
        return r;
    r = start(server, command);
    if (r < 0)
        return r;
    if (files_check() < 0)
        sb_log("warning: %s", snapbus_error());
    while (!stop_requested())
        take_turn(server);
    return 0;
}

static int run(const struct command *command)
{
    static struct server server;
    server.hosts = flag_text(command, "allow-host") ? flag_text(command, "allow-host") : "";
    stop_on_signals();
    int r = serve(&server, command);
    if (server.http) {
        viewers_end(&server.viewers);
        MHD_stop_daemon(server.http);
    }
    pages_forget_idle(&server.pages, INT64_MAX);
    site_close(&server.site);
    return r;
}

const struct verb serve_verb = {
    .name = "serve",
    .operands = "[PATTERN...]",
    .summary = "Show keys live in a browser, and to Prometheus",
    .details =
        "It only reads. The URL that it prints has a random token, without which it shows no key.\n"
        "Scripts and Prometheus send the header 'Authorization: Bearer TOKEN'.",
    .examples = "  snapbus serve\n"
                "  snapbus serve 'robot/*' --listen 8080 --token-file ~/.snapbus-token",
    .most = ANY_NUMBER,
    .takes_many_buses = true,
    .run = run,
    .flags = {{"listen", "ADDRESS", "with a port, or port 0 for any; default: " LISTEN_DEFAULT},
              {"token-file", "FILE", "keep the token there, and so across restarts"},
              {"no-token", NULL, "let in whoever can connect"},
              {"allow-host", "NAMES", "host names beside localhost, with commas between them"},
              {"max-series", "N", "the most series of values in /metrics; default: 10000"}},
};
