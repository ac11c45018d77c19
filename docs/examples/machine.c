/* Publishes this machine's CPU, memory and load figures through snapbusd, as one frame twice a
 * second. The argument is the number of frames. */
#include "example.h"

#include <string.h>
#include <sys/sysinfo.h>

struct ticks {
    uint64_t busy, all;
};

static struct ticks cpu_ticks(void)
{
    char line[256];
    FILE *file = fopen("/proc/stat", "r");
    if (!file || !fgets(line, sizeof line, file))
        err(1, "/proc/stat");
    fclose(file);
    struct ticks ticks = {0};
    char *field = line + strlen("cpu");
    for (int i = 0; i < 8; i++) {
        uint64_t count = strtoull(field, &field, 10);
        ticks.all += count;
        ticks.busy += i == 3 || i == 4 ? 0 : count; /* idle, and waiting for I/O */
    }
    return ticks;
}

static float hundredths(double number)
{
    return (float)(int64_t)(number * 100 + 0.5) / 100;
}

int main(int argc, char **argv)
{
    snapbus_writer *writer;
    snapbus_slot *cpu, *memory, *load;
    /* The figures turn stale once this program has ended. */
    struct snapbus_slot_options fresh = {.struct_size = sizeof fresh, .max_age_ns = 2 * SECOND};
    must(snapbus_writer_connect(NULL, NULL, &writer));
    must(snapbus_declare(writer, "machine/cpu", "{busy_percent:f32,cores:u32}", &fresh, &cpu));
    must(
        snapbus_declare(writer, "machine/memory", "{total_mib:u32,free_mib:u32}", &fresh, &memory));
    must(snapbus_declare(writer, "machine/load", "f32[3]", &fresh, &load));

    struct ticks before = cpu_ticks();
    for (long left = argc > 1 ? strtol(argv[1], NULL, 10) : 10; left > 0; left--) {
        sleep_until(now_ns() + 500 * MS);
        struct ticks now = cpu_ticks();
        struct sysinfo system;
        double averages[3];
        if (sysinfo(&system) < 0 || getloadavg(averages, 3) < 3)
            err(1, "cannot read the machine's figures");

        double busy = (double)(now.busy - before.busy) / (double)(now.all - before.all);
        struct {
            float busy_percent;
            uint32_t cores;
        } usage = {hundredths(100 * busy), get_nprocs()};
        uint32_t mib[] = {(uint64_t)system.totalram * system.mem_unit >> 20,
                          (uint64_t)system.freeram * system.mem_unit >> 20};
        float loads[] = {hundredths(averages[0]), hundredths(averages[1]), hundredths(averages[2])};

        /* A failed stage fails the commit, so one check covers the frame. */
        snapbus_stage(cpu, &usage, sizeof usage);
        snapbus_stage(memory, mib, sizeof mib);
        snapbus_stage(load, loads, sizeof loads);
        must(snapbus_commit(writer));
        before = now;
    }
    must(snapbus_flush(writer, 0, NULL));
    snapbus_slot_close(cpu);
    snapbus_slot_close(memory);
    snapbus_slot_close(load);
    snapbus_writer_close(writer);
}
