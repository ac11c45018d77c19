/* The processor time of the daemon and of `snapbus record`, for each update of a busy robot:
 * 200,000 a second over 20,000 skewed keys, beside a VGA camera at 30 Hz. The recording must be
 * whole. */
#include <signal.h>
#include <sys/wait.h>

#include "scenarios/scenarios.h"

enum {
    RATE = 200000,
    BATCH = 20,
    ROUND_UPDATES = RATE / 2,
    IMAGE_BYTES = 640 * 480 * 3,
    IMAGE_RATE = 30
};

static char bus[sizeof((struct entry *)NULL)->name];
static char path[256];

static double processor_ns(pid_t process)
{
    clockid_t clock;
    struct timespec time;
    if (clock_getcpuclockid(process, &clock) != 0 || clock_gettime(clock, &time) < 0)
        die("cannot read the processor time of process %d", process);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

/* Half of the updates go to an eighth of the keys. */
static uint32_t skewed_key(uint64_t *random, uint64_t keys)
{
    double uniform = random_below(random, 1U << 30) / (double)(1U << 30);
    return (uint32_t)(uniform * uniform * uniform * (double)keys);
}

static void run_load(struct entry *entry)
{
    snapbus_writer *writer = connect_producer(bus);
    snapbus_slot **slots = declare_keys(writer, entry, 0);
    snapbus_slot *camera;
    must(snapbus_declare(writer, "camera", "bytes", NULL, &camera));
    uint64_t *value = page_aligned(IMAGE_BYTES);
    uint64_t random = 1;
    while (next_round(entry)) {
        double before_ns = processor_ns(entry->server);
        uint64_t start = now();
        for (uint64_t i = 0; i < ROUND_UPDATES; i++) {
            if (i % BATCH == 0)
                spin_until(start + ticks_of((double)i * 1e9 / RATE));
            bool is_image = i % (RATE / IMAGE_RATE) == 0;
            size_t size = is_image ? IMAGE_BYTES : entry->size;
            fill(value, size, i);
            must(snapbus_publish(is_image ? camera : slots[skewed_key(&random, entry->keys)], value,
                                 size));
        }
        must(snapbus_flush(writer, 0, NULL));
        usleep(50000);
        record(entry, (processor_ns(entry->server) - before_ns) / ROUND_UPDATES);
    }
}

static uint64_t count_frames(void)
{
    /* NOLINTNEXTLINE(cert-env33-c,bugprone-command-processor): the name is this program's own. */
    FILE *output = popen("snapbus info --json \"$RECORDING\"", "re");
    char line[512] = "";
    if (!output || !fgets(line, sizeof line, output) || !strstr(line, "\"frames\":"))
        die("cannot read the recording");
    while (fgetc(output) != EOF)
        continue;
    pclose(output);
    return strtoull(strstr(line, "\"frames\":") + strlen("\"frames\":"), NULL, 10);
}

/* This entry is stopped last, and the recorder is its child. */
static void run_recorder(struct entry *entry)
{
    entry->server = fork_child();
    if (!entry->server) {
        if (freopen("/dev/null", "we", stderr))
            execlp("snapbus", "snapbus", "record", path, "--bus", bus, "--force", NULL);
        _exit(1);
    }
    snapbus_reader *reader = open_reader(bus);
    while (!bus_status(reader).watches)
        usleep(1000);
    uint64_t first = bus_status(reader).generation;
    run_load(entry);
    int status;
    kill(entry->server, SIGTERM);
    waitpid(entry->server, &status, 0);
    setenv("RECORDING", path, 1);
    uint64_t frames = count_frames();
    unlink(path);
    if (WIFEXITED(status) && WEXITSTATUS(status) == 1)
        fputs("snapbus-bench: the recorder was held up and has marked gaps, so its row is void\n",
              stderr);
    else if (status || frames != 1 + bus_status(reader).generation - first)
        die("the recording lacks commits, and has not said so");
}

void add_record(void)
{
    struct entry model = {"snapbusd",           NULL,         64,
                          *CHOSEN(keys, 20000), .rate = RATE, .sides = {run_load}};
    struct entry *daemon = add_floor(model);
    snprintf(bus, sizeof bus, "%s", daemon->name);
    snprintf(path, sizeof path, "%s/snapbus-bench-%d.rec",
             getenv("TMPDIR") ? getenv("TMPDIR") : "/var/tmp", getpid());
    daemon->server = start_daemon(bus, NULL);
    model.subject = "record";
    model.base = daemon;
    model.sides[NEAR] = run_recorder;
    add_entry(model);
}
