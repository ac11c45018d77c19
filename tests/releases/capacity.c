/* With a key and a number, it declares the key with that capacity, and puts one byte. With only a
 * key, it prints the key's declared capacity. It compiles against every release from 0.2 on. */
#include <err.h>
#include <snapbus.h>
#include <stdio.h>
#include <stdlib.h>

static void declare(const char *key, uint64_t capacity)
{
    struct snapbus_slot_options options = {.struct_size = sizeof options, .capacity = capacity};
    snapbus_writer *writer;
    snapbus_slot *slot;
    if (snapbus_writer_connect(NULL, NULL, &writer) < 0 ||
        snapbus_declare(writer, key, "text", &options, &slot) < 0 ||
        snapbus_publish(slot, "x", 1) < 0 || snapbus_flush(writer, 0, NULL) < 0)
        errx(1, "%s", snapbus_error());
    snapbus_slot_close(slot);
    snapbus_writer_close(writer);
}

static void print(const char *key)
{
    snapbus_reader *reader;
    snapbus_snapshot *snapshot;
    if (snapbus_reader_open(NULL, NULL, &reader) < 0 ||
        snapbus_snapshot_open(reader, &key, 1, NULL, &snapshot) < 0 ||
        snapbus_snapshot_refresh(snapshot) != 1)
        errx(1, "cannot read the key: %s", snapbus_error());
    printf("%u\n", snapbus_snapshot_item(snapshot, 0)->declared_capacity);
    snapbus_snapshot_close(snapshot);
    snapbus_reader_close(reader);
}

int main(int argc, char **argv)
{
    if (argc == 3)
        declare(argv[1], strtoull(argv[2], NULL, 10));
    else if (argc == 2)
        print(argv[1]);
    else
        errx(2, "usage: capacity KEY [BYTES]");
    return 0;
}
