/* For python_feed.py: ticker COUNT commits that many updates of 64 bytes, a million a second, among
 * 10,000 keys. It starts when its input has a line. Each word of an update is its number. */
#include <err.h>
#include <snapbus.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { KEYS = 10000, WORDS = 8 };

static int64_t now_ns(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (int64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

static void must(int result)
{
    if (result < 0)
        errx(1, "%s", snapbus_error());
}

int main(int argc, char **argv)
{
    static snapbus_slot *slots[KEYS];
    snapbus_writer *writer;
    must(snapbus_writer_open(NULL, NULL, &writer));
    for (int i = 0; i < KEYS; i++) {
        char key[16];
        snprintf(key, sizeof key, "k/%d", i);
        must(snapbus_declare(writer, key, "u64[8]", NULL, &slots[i]));
    }
    if (argc != 2 || puts("ready") < 0 || fflush(stdout) != 0 || getchar() == EOF)
        return 1;
    int64_t count = strtoll(argv[1], NULL, 10);
    int64_t start_ns = now_ns();
    for (int64_t number = 0; number < count; number++) {
        uint64_t value[WORDS];
        for (int i = 0; i < WORDS; i++)
            value[i] = (uint64_t)number;
        while (now_ns() < start_ns + 1000 * number)
            continue;
        must(snapbus_publish(slots[number * 7919 % KEYS], value, sizeof value));
    }
    for (int i = 0; i < KEYS; i++)
        snapbus_slot_close(slots[i]);
    snapbus_writer_close(writer);
}
