/* Market data. A feed trades 10,000 symbols at 2 million skewed updates a second, and lists and
 * delists them as it goes. A strategy spins on three symbols. A risk process keeps a consistent
 * copy of all of them, in which the positions always add up to zero. */
#include "example.h"

#define QUOTE "{bid:i64,ask:i64,position:i64}"

struct quote {
    int64_t bid, ask, position;
};
enum { SYMBOLS = 10000, TRADES_PER_MS = 1000 }; /* a trade updates two symbols */

static snapbus_slot *slots[SYMBOLS];
static struct quote quotes[SYMBOLS];
static char keys[SYMBOLS][32];

static void list(snapbus_writer *writer, int symbol, int name)
{
    struct snapbus_slot_options options = {.struct_size = sizeof options,
                                           .depth = symbol < 100 ? 64 : 4};
    snprintf(keys[symbol], sizeof keys[symbol], "quote/S%d", name);
    must(snapbus_declare(writer, keys[symbol], QUOTE, &options, &slots[symbol]));
    snapbus_stage(slots[symbol], &quotes[symbol], sizeof(struct quote));
}

static void trade(int amount)
{
    double draw = drand48();
    int symbol = (int)(draw * draw * draw * SYMBOLS);
    struct quote *quote = &quotes[symbol];
    quote->bid = 10000 + quote->position;
    quote->ask = quote->bid + 1;
    quote->position += amount;
    snapbus_stage(slots[symbol], quote, sizeof *quote);
}

static void feed(snapbus_writer *writer)
{
    int64_t time_ns = now_ns();
    for (int ms = 0; ms < 1000; ms++) {
        for (int i = 0; i < TRADES_PER_MS; i++) {
            trade(+1);
            trade(-1);
            must(snapbus_commit(writer));
        }
        int renamed = SYMBOLS - 1 - ms; /* one symbol goes and another comes, in one frame */
        snapbus_delete(writer, keys[renamed]);
        snapbus_slot_close(slots[renamed]);
        list(writer, renamed, SYMBOLS + ms);
        must(snapbus_commit(writer));
        sleep_until(time_ns += MS);
    }
}

static void strategy(snapbus_reader *reader, int number)
{
    snapbus_key *hot[3];
    uint64_t versions[3] = {0}, seen = 0;
    for (int i = 0; i < 3; i++)
        must(snapbus_key_open(reader, keys[i], QUOTE, &hot[i]));
    for (unsigned turn = 1; turn % 65536 || writer_lives(reader); turn++) {
        struct quote quote;
        struct snapbus_info info;
        unsigned i = turn % 3;
        int result = snapbus_read_newer(hot[i], versions[i], &quote, sizeof quote, &info);
        if (result == -EAGAIN || must(result) == 0)
            continue;
        if (quote.ask != quote.bid + 1)
            errx(1, "a quote was torn");
        versions[i] = info.version;
        seen++;
    }
    printf("strategy %d: acted on %" PRIu64 " quotes\n", number, seen);
    for (int i = 0; i < 3; i++)
        snapbus_key_close(hot[i]);
}

static void risk(snapbus_reader *reader, int number)
{
    snapbus_snapshot *book;
    must(snapbus_snapshot_open(reader, (const char *[]){"quote/*"}, 1, NULL, &book));
    int checks = 0;
    do {
        must(snapbus_snapshot_refresh(book));
        int64_t total = 0;
        for (size_t i = 0; i < snapbus_snapshot_count(book); i++)
            total += ((const struct quote *)snapbus_snapshot_item(book, i)->value)->position;
        if (total != 0 || snapbus_snapshot_count(book) != SYMBOLS)
            errx(1, "the book does not balance");
        checks++;
        sleep_until(now_ns() + 10 * MS);
    } while (writer_lives(reader));
    printf("risk %d: the book of %d symbols balanced in %d checks\n", number, SYMBOLS, checks);
    snapbus_snapshot_close(book);
}

int main(void)
{
    snapbus_writer *writer;
    must(snapbus_writer_open(NULL, NULL, &writer));
    snapbus_delete(writer, "quote/*"); /* yesterday's */
    for (int i = 0; i < SYMBOLS; i++) {
        quotes[i] = (struct quote){10000, 10001, 0};
        list(writer, i, i);
    }
    must(snapbus_commit(writer));
    start(strategy, 1);
    start(risk, 1);
    feed(writer);
    for (int i = 0; i < SYMBOLS; i++)
        snapbus_slot_close(slots[i]);
    snapbus_writer_close(writer);
    return join();
}
