/* Redis on a Unix socket, and but for `durable` without persistence. A value travels in PUBLISH:
 * one hop fewer than a SET, a notification and a GET would take. */
#include <hiredis/hiredis.h>

#include "peers/transport.h"

/* The client fills the next batch while the server works on those before it. */
enum { BATCH = 250, IN_FLIGHT = 4 * BATCH };

static redisContext *server;
static size_t size;
static int serial;

static const char *socket_path(const struct entry *entry)
{
    return text("%s/redis-%d.sock", settings.directory, entry->fds[0]);
}

static bool prepare(struct entry *entry)
{
    entry->fds[0] = serial++;
    pid_t process = start_server((const char *[]){"redis-server", "--port", "0", "--save", "",
                                                  "--unixsocket", socket_path(entry), NULL});
    entry->server = process;
    if (process && !entry->mode)
        pin(process, FAR);
    return await_file(process, socket_path(entry));
}

static redisReply *check(void *reply)
{
    if (!reply || ((redisReply *)reply)->type == REDIS_REPLY_ERROR)
        die("Redis: %s", reply ? ((redisReply *)reply)->str : server->errstr);
    return reply;
}

static redisReply *next_reply(void)
{
    void *reply = NULL;
    redisGetReply(server, &reply);
    return check(reply);
}

static void open_sender(const struct entry *entry)
{
    size = entry->size;
    for (int i = 0; (server = redisConnectUnix(socket_path(entry)))->err && i < 1000; i++)
        usleep(1000);
}

static void open_receiver(const struct entry *entry)
{
    open_sender(entry);
    freeReplyObject(check(redisCommand(server, "SUBSCRIBE value")));
}

static void send_value(const uint64_t *value)
{
    freeReplyObject(check(redisCommand(server, "PUBLISH value %b", value, size)));
}

static void take(const redisReply *string, uint64_t *value)
{
    if (string->len != size)
        die("Redis has sent %zu bytes", string->len);
    memcpy(value, string->str, size);
}

static const uint64_t *receive_value(uint64_t *value)
{
    redisReply *reply = next_reply();
    take(reply->element[2], value);
    freeReplyObject(reply);
    return value;
}

void redis_set_many(const struct entry *entry, uint64_t *value, uint64_t count, uint64_t *number)
{
    uint64_t key = 0;
    for (uint64_t sent = 1, answered = 0; sent <= count; sent++) {
        key = ++*number % entry->keys;
        fill(value, size, *number);
        redisAppendCommandArgv(server, 3, (const char *[]){"SET", (char *)&key, (char *)value},
                               (size_t[]){3, sizeof key, size});
        if (sent % BATCH && sent < count)
            continue;
        for (int done = 0; !done;)
            if (redisBufferWrite(server, &done) != REDIS_OK)
                check(NULL);
        for (uint64_t left = sent < count ? IN_FLIGHT : 0; sent - answered > left; answered++)
            freeReplyObject(next_reply());
    }
    redisReply *reply = check(redisCommand(server, "GET %b", &key, sizeof key));
    take(reply, value);
    verify(value, size, *number);
    freeReplyObject(reply);
}

const struct transport redis_transport = {
    "redis", ASLEEP, 1 << 20, prepare, open_sender, open_receiver, send_value, receive_value,
};

/* A rewrite of the file that holds the other keys would disturb the rounds of every subject. */
bool redis_start_durable(struct entry *entry)
{
    entry->fds[0] = serial++;
    entry->server = start_server((const char *[]){
        "redis-server", "--port", "0", "--save", "", "--unixsocket", socket_path(entry), "--dir",
        settings.disk, "--appenddirname", text("redis-%d", entry->fds[0]), "--appendonly", "yes",
        "--appendfsync", "always", "--auto-aof-rewrite-percentage", "0", NULL});
    return await_file(entry->server, socket_path(entry));
}

static void fill_durable(const struct entry *entry)
{
    open_sender(entry);
    redis_set_many(entry, page_aligned(entry->size), entry->keys, &(uint64_t){0});
}

static void *open_durable(const struct entry *entry, uint64_t index)
{
    (void)index;
    return redisConnectUnix(socket_path(entry));
}

static void put_durable(void *connection, uint64_t index, uint64_t number)
{
    freeReplyObject(
        check(redisCommand(connection, "SET limit/%d %b", (int)index, &number, sizeof number)));
}

static uint64_t read_durable(const struct entry *entry, uint64_t index)
{
    (void)entry;
    uint64_t number;
    redisReply *reply = check(redisCommand(server, "GET limit/%d", (int)index));
    take(reply, &number);
    freeReplyObject(reply);
    return number;
}

const struct durable_store durable_redis = {fill_durable, open_durable, put_durable, read_durable};
