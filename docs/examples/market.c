/* Market data. An exchange trades 1,000 symbols, 100,000 times a second. A strategy starts late and
 * misses nothing: its feed gives it the present state, and then every trade in order. Each trade is
 * one commit of two quotes, so the positions add up to zero at the end of every commit. */
#include <string.h>

#include "example.h"

#define PREFIX "quote/"
#define QUOTE "{price:i64,position:i64}"

struct quote {
    int64_t price, position;
};
enum { SYMBOLS = 1000, TRADES_PER_MS = 100 };

struct book {
    int64_t positions[SYMBOLS];
    int64_t total;
};

static void set_position(struct book *book, const char *key, int64_t position)
{
    unsigned long symbol = strtoul(key + strlen(PREFIX), NULL, 10);
    if (symbol >= SYMBOLS)
        errx(1, "a symbol is unknown");
    book->total += position - book->positions[symbol];
    book->positions[symbol] = position;
}

static void apply(struct book *book, const struct snapbus_event *event)
{
    switch (event->kind) {
    case SNAPBUS_EVENT_STATE: /* The puts that follow are the whole state. */
        *book = (struct book){0};
        printf("joined at generation %" PRIu64 "\n", event->generation);
        break;
    case SNAPBUS_EVENT_PUT:
        set_position(book, event->key, ((const struct quote *)event->value)->position);
        break;
    case SNAPBUS_EVENT_DELETE:
        set_position(book, event->key, 0);
        break;
    case SNAPBUS_EVENT_GAP: /* The strategy was too slow. The events that follow mend its book. */
        printf("missed generations %" PRIu64 " to %" PRIu64 "\n", event->gap_start,
               event->generation);
        break;
    default:
        break;
    }
}

static void strategy(snapbus_reader *reader, int number)
{
    struct book book = {0};
    uint64_t trades = 0;
    snapbus_feed *feed; /* By default, a feed starts from the present state. */
    must(snapbus_feed_open(reader, (const char *[]){PREFIX "*"}, 1, NULL, &feed));
    for (bool is_open = true; is_open;) {
        is_open = writer_lives(reader); /* Ask first, so that the last trades are still read. */
        const struct snapbus_event *event;
        while (must(snapbus_feed_next(feed, &event, 10 * MS))) {
            apply(&book, event);
            if (!(event->flags & SNAPBUS_ENDS_COMMIT))
                continue;
            /* Only here is the book in a state that the market had, so a strategy acts here. */
            if (book.total != 0)
                errx(1, "the book does not balance");
            trades += !(event->flags & SNAPBUS_OF_STATE);
        }
    }
    printf("strategy %d followed %" PRIu64 " trades, and its book always balanced\n", number,
           trades);
    snapbus_feed_close(feed);
}

static snapbus_slot *slots[SYMBOLS];
static struct quote quotes[SYMBOLS];

static void stage_quote(long symbol, int amount)
{
    quotes[symbol].position += amount;
    quotes[symbol].price = 10000 + quotes[symbol].position;
    must(snapbus_stage(slots[symbol], &quotes[symbol], sizeof(struct quote)));
}

static void trade(snapbus_writer *writer, int milliseconds)
{
    for (int64_t time_ns = now_ns(); milliseconds--; sleep_until(time_ns += MS)) {
        for (int i = 0; i < TRADES_PER_MS; i++) {
            stage_quote(lrand48() % SYMBOLS, +1);
            stage_quote(lrand48() % SYMBOLS, -1);
            must(snapbus_commit(writer));
        }
    }
}

int main(void)
{
    snapbus_writer *writer;
    must(snapbus_writer_open(NULL, NULL, &writer));
    must(snapbus_delete(writer, PREFIX "*")); /* yesterday's */
    for (int i = 0; i < SYMBOLS; i++) {
        char key[32];
        snprintf(key, sizeof key, PREFIX "%d", i);
        must(snapbus_declare(writer, key, QUOTE, NULL, &slots[i]));
        stage_quote(i, 0);
    }
    must(snapbus_commit(writer));
    trade(writer, 200);
    start(strategy, 1);
    trade(writer, 800);
    for (int i = 0; i < SYMBOLS; i++)
        snapbus_slot_close(slots[i]);
    snapbus_writer_close(writer);
    return join();
}
