#include "support/rows.h"

#include <sys/stat.h>
#include <unistd.h>

#include "control/client.h"
#include "reader/reader.h"
#include "support/command.h"

static int ask(const snapbus_reader *reader, enum sb_message_kind kind, int64_t timeout_ns, int *fd)
{
    int socket = sb_connect(&reader->paths, &reader->region);
    if (socket == -ECONNREFUSED || socket == -ENOENT)
        return sb_fail(ENOTCONN, "no daemon serves bus '%s'", reader->paths.name);
    if (socket < 0)
        return socket;
    int r = sb_request(socket, &reader->region, &(struct sb_packet){.message.kind = kind});
    if (r == 0)
        r = sb_await_reply(socket, 0, timeout_ns, fd, 1);
    sb_hang_up(&socket);
    return r;
}

static int read_rows(int fd, uint64_t size, struct sb_buffer *rows)
{
    struct stat file;
    if (fstat(fd, &file) < 0 || (uint64_t)file.st_size < size)
        return sb_fail(EPROTO, "the writer's list is cut short");
    if (size && pread(fd, must(sb_buffer_extend(rows, size)), size, 0) != (ssize_t)size)
        return sb_fail(EPROTO, "the writer's list is cut short");
    return 0;
}

static int fetch(const char *bus, enum sb_message_kind kind, size_t row_size, int64_t timeout_ns,
                 struct sb_buffer *rows)
{
    snapbus_reader *reader;
    int r = snapbus_reader_open(bus, NULL, &reader);
    if (r < 0)
        return r;
    int fd = -1;
    r = ask(reader, kind, timeout_ns, &fd);
    snapbus_reader_close(reader);
    if (r >= 0)
        r = read_rows(fd, (uint64_t)r * row_size, rows);
    sb_close(&fd);
    return r;
}

int rows_ask_claims(const char *bus, int64_t timeout_ns, struct sb_buffer *rows)
{
    return fetch(bus, SB_CLAIMS, sizeof(struct sb_claim_row), timeout_ns, rows);
}

int rows_ask_clients(const char *bus, int64_t timeout_ns, struct sb_buffer *rows)
{
    return fetch(bus, SB_CLIENTS, sizeof(struct sb_client_row), timeout_ns, rows);
}
