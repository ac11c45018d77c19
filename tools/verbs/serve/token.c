#include "verbs/serve/token.h"

#include <fcntl.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/command.h"

/* These need no escape in a URL, a cookie or a header. */
#define TOKEN_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._~"
#define BEARER "Bearer "

enum { RANDOM_BYTES = 16, TOKEN_LEAST = 16 };

int token_make(struct token *token)
{
    uint8_t bytes[RANDOM_BYTES];
    *token = (struct token){0};
    if (TEMP_FAILURE_RETRY(getrandom(bytes, sizeof bytes, 0)) != sizeof bytes)
        return sb_fail_errno("cannot get random numbers");
    for (size_t i = 0; i < sizeof bytes; i++)
        snprintf(token->text + 2 * i, 3, "%02x", bytes[i]);
    return 0;
}

static int write_new(struct token *token, int fd, const char *path)
{
    int r = token_make(token);
    if (r < 0)
        return r;
    if (dprintf(fd, "%s\n", token->text) < 0 || fsync(fd) < 0)
        return sb_fail_errno("cannot write %s", path);
    return 0;
}

static int create_file(struct token *token, const char *path)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return sb_fail_errno("cannot create %s", path);
    int r = write_new(token, fd, path);
    close(fd);
    if (r < 0)
        unlink(path);
    return r;
}

static int read_file(struct token *token, FILE *file, const char *path)
{
    struct stat about;
    if (fstat(fileno(file), &about) < 0)
        return sb_fail_errno("cannot read %s", path);
    if (about.st_uid != geteuid() && about.st_uid != 0)
        return sb_fail(EPERM, "%s belongs to uid %u, who would know the token", path, about.st_uid);
    if (about.st_mode & 077)
        return sb_fail(
            EPERM,
            "other users have access to %s: delete it to get a new token, or give it mode 0600",
            path);
    int r = secret_read(file, path, token->text);
    if (r < 0)
        return r;
    size_t size = strspn(token->text, TOKEN_CHARACTERS);
    if (token->text[size] || size < TOKEN_LEAST)
        return sb_fail(EINVAL,
                       "the token in %s must have at least %d characters, and may have only "
                       "ASCII letters, digits, '-', '.', '_' and '~'",
                       path, TOKEN_LEAST);
    return 0;
}

int token_load(struct token *token, const char *path)
{
    FILE *file = fopen(path, "re");
    if (!file && errno == ENOENT)
        return create_file(token, path);
    if (!file)
        return sb_fail_errno("cannot open %s", path);
    int r = read_file(token, file, path);
    fclose(file);
    return r;
}

/* The time that this takes does not tell how much of a guess is right. */
static bool matches(const struct token *token, const char *given)
{
    size_t size = strlen(token->text);
    if (!given || strlen(given) != size)
        return false;
    volatile uint8_t difference = 0;
    for (size_t i = 0; i < size; i++)
        difference |= (uint8_t)(given[i] ^ token->text[i]);
    return !difference;
}

struct cookie_name {
    char text[sizeof "snapbus-65535"];
};

/* A browser shares cookies among the ports of a host. The name has the port that the browser sees,
 * since tunnels can lead to several servers that each listen on the same port. */
static struct cookie_name cookie_name(struct MHD_Connection *connection)
{
    struct cookie_name name;
    const char *colon = strrchr(http_header(connection, "Host"), ':');
    uint64_t port = 0;
    if (colon && sb_parse_count(colon + 1, UINT16_MAX, &port) < 0)
        port = 0;
    snprintf(name.text, sizeof name.text, "snapbus-%u", (uint16_t)port);
    return name;
}

static const char *bearer_token(struct MHD_Connection *connection)
{
    const char *login = http_header(connection, "Authorization");
    if (!login || strncasecmp(login, BEARER, strlen(BEARER)) != 0)
        return NULL;
    return login + strlen(BEARER);
}

bool token_admits(const struct token *token, struct MHD_Connection *connection)
{
    struct cookie_name name = cookie_name(connection);
    return matches(token, MHD_lookup_connection_value(connection, MHD_COOKIE_KIND, name.text)) ||
           matches(token, bearer_token(connection)) ||
           matches(token, http_parameter(connection, "token"));
}

enum MHD_Result token_refuse(struct MHD_Connection *connection)
{
    sb_error_constant(
        "this needs the server's token: open the URL that 'snapbus serve' has printed, "
        "or send the header 'Authorization: Bearer TOKEN'");
    return http_refuse(connection, MHD_HTTP_UNAUTHORIZED);
}

/* The location is relative and the cookie has no path, so both also fit behind a proxy. */
enum MHD_Result token_trade(const struct token *token, struct MHD_Connection *connection)
{
    if (!token_admits(token, connection))
        return token_refuse(connection);
    char cookie[sizeof token->text + 64];
    snprintf(cookie, sizeof cookie, "%s=%s; HttpOnly; SameSite=Strict",
             cookie_name(connection).text, token->text);
    struct MHD_Response *response =
        must(MHD_create_response_from_buffer(0, NULL, MHD_RESPMEM_PERSISTENT));
    MHD_add_response_header(response, "Set-Cookie", cookie);
    MHD_add_response_header(response, "Location", "./");
    return http_send(connection, MHD_HTTP_SEE_OTHER, "text/plain", response);
}
