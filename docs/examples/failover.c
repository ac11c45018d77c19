/* Feed handlers take turns through a kill and a SIGSTOP of their leader. It needs snapbusd. */
#include <signal.h>

#include "example.h"

#define PRICE "{cents:i64,handler:i64}"

struct price {
    int64_t cents;
    int64_t handler; /* its pid */
};

static void handle_feed(snapbus_reader *reader, int number)
{
    (void)reader;
    snapbus_writer *writer;
    snapbus_slot *slot;
    struct snapbus_claim_options leadership = {.struct_size = sizeof leadership,
                                               .flags = SNAPBUS_WAIT | SNAPBUS_EPHEMERAL,
                                               .lease_ns = 300 * MS};
    must(snapbus_writer_connect(NULL, NULL, &writer));
    must(snapbus_declare(writer, "example/feed/ACME", PRICE, NULL, &slot));

    /* The first commit blocks until this handler leads. Each later one renews its lease. */
    struct price price = {10000, getpid()};
    int r = snapbus_claim_with(writer, "example/feed/*", &leadership);
    for (; r == 0; price.cents++) {
        r = snapbus_publish(slot, &price, sizeof price);
        sleep_until(now_ns() + 10 * MS);
    }
    if (r != -EKEYREVOKED)
        must(r);
    printf("handler %d was fenced, and stops\n", number);
    snapbus_slot_close(slot);
    snapbus_writer_close(writer);
}

/* Waits for a price from this handler. Other producers can write the key too, so no pid is ever
 * taken from the bus. */
static void await_price(snapbus_watch *watch, snapbus_key *key, pid_t handler)
{
    struct price price;
    while (snapbus_read(key, &price, sizeof price, NULL) < 0 || price.handler != handler)
        must(snapbus_watch_wait(watch, SNAPBUS_FOREVER));
}

static void disturb(snapbus_watch *watch, snapbus_key *key, pid_t leader, int signal, pid_t standby)
{
    int64_t start_ns = now_ns();
    kill(leader, signal);
    await_price(watch, key, standby);
    printf("%s: prices again after %.1f ms\n", signal == SIGKILL ? "killed" : "stopped",
           (double)(now_ns() - start_ns) / MS);
    fflush(stdout);
}

int main(void)
{
    snapbus_reader *reader;
    snapbus_key *key;
    snapbus_watch *watch;
    must(snapbus_reader_open(NULL, NULL, &reader));
    must(snapbus_key_open(reader, "example/feed/ACME", PRICE, &key));
    must(snapbus_watch_open(reader, (const char *[]){"example/feed/*"}, 1, NULL, &watch));
    pid_t first = start(handle_feed, 1);
    await_price(watch, key, first);
    pid_t second = start(handle_feed, 2);
    sleep_until(now_ns() + 100 * MS);
    disturb(watch, key, first, SIGKILL, second);

    pid_t third = start(handle_feed, 1);
    disturb(watch, key, second, SIGSTOP, third);
    kill(second, SIGCONT);
    waitpid(second, NULL, 0);

    kill(third, SIGKILL);
    while (snapbus_read(key, &(struct price){0}, sizeof(struct price), NULL) != -ENOENT)
        must(snapbus_watch_wait(watch, SNAPBUS_FOREVER));
    puts("no handler is left, and so no price");
    join();
    snapbus_watch_close(watch);
    snapbus_key_close(key);
    snapbus_reader_close(reader);
}
