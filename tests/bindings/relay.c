/* As relay.cpp. `snapbus type` prints the definitions that this is built with. */
#include <err.h>
#include <snapbus.h>
#include <stdio.h>
#include <stdlib.h>

#if __has_include("emitted.h")
#include "emitted.h"

static int must(int result)
{
    if (result < 0)
        errx(1, "%s", snapbus_error());
    return result;
}

static size_t get(const char *folder, const char *name, const char *type, void *value, size_t size)
{
    char path[64];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    snapbus_reader *reader;
    snapbus_key *key;
    struct snapbus_info info;
    must(snapbus_reader_open(NULL, NULL, &reader));
    must(snapbus_key_open(reader, path, type, &key));
    must(snapbus_read(key, value, size, &info));
    return info.size;
}

static void put(const char *folder, const char *name, const char *type, void *value, size_t size)
{
    char path[64];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    snapbus_writer *writer;
    snapbus_slot *slot;
    must(snapbus_writer_connect(NULL, NULL, &writer));
    must(snapbus_declare(writer, path, type, NULL, &slot));
    must(snapbus_publish(slot, value, size));
    must(snapbus_flush(writer, 0, NULL));
}

int main(int argc, char **argv)
{
    (void)argc;
    Sample sample;
    Cloud *cloud = malloc(8192);
    get(argv[1], "sample", Sample_TYPE, &sample, sizeof sample);
    size_t size = get(argv[1], "cloud", Cloud_TYPE, cloud, 4096);
    sample.t += sample.id;
    sample.mode = sample.mode == -1 ? 9 : -1;
    sample.name[0]++;
    sample.corners[1].seen = !sample.corners[1].seen;
    sample.grid[1][0]--;
    float *added = cloud->points[(size - offsetof(Cloud, points)) / sizeof *cloud->points];
    added[0] = sample.corners[1].x;
    added[1] = cloud->id;
    added[2] = cloud->points[0][2];
    put(argv[2], "sample", Sample_TYPE, &sample, sizeof sample);
    put(argv[2], "cloud", Cloud_TYPE, cloud, size + sizeof *cloud->points);
    free(cloud);
}
#endif
