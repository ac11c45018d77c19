/* snapbus-bench: measures snapbus beside its floors and its peers. */
#include <ftw.h>
#include <getopt.h>
#include <glob.h>
#include <libgen.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "cli/options.h"
#include "scenarios/scenarios.h"

struct settings settings = {.seconds = 10};

static const struct scenario {
    const char *name;
    void (*add_entries)(void);
    const char *summary;
} scenarios[] = {
#ifdef WITH_FEED
    {"feed", add_feed, "every update among many keys, to a feed that spins: paced and flat out"},
#endif
    {"spin", add_spin, "one-way latency to a reader that spins"},
    {"futex", add_futex, "to a reader asleep in a wait"},
    {"eventfd", add_eventfd, "to a reader asleep in poll()"},
    {"paced", add_paced, "spin and futex at a steady rate, from the intended send time"},
    {"zero-copy", add_zero_copy, "to a reader that borrows the value"},
    {"read", add_read, "one read of a quiet key, alone or at random among many"},
    {"read-many", add_read_many, "a consistent read of eight quiet keys"},
    {"publish", add_publish,
     "one commit that nobody waits for, to one key or at random among many"},
#ifdef WITH_PROTOBUF
    {"message", add_message, "a JointState from C++, against Protobuf without any transport"},
#endif
    {"snapshot", add_snapshot, "a copy of all keys, under skewed updates"},
    {"changes", add_changes, "a refresh that finds ten changed keys among many"},
    {"refresh", add_refresh, "a refresh that finds every key changed, for each key"},
    {"fanout", add_fanout, "a commit, for each sleeping reader that it wakes"},
    {"control", add_control, "a commit at 1 kHz, beside readers that sleep"},
    {"ingest", add_ingest, "one update in a stream through the daemon"},
    {"expiry", add_expiry, "the same over a million keys, with and without a time to live"},
    {"durable", add_durable, "a put that waits for the disk, among a million keys"},
    {"failover", add_failover, "from the kill of a leader to its standby's first commit"},
    {"daemon-spin", add_daemon_spin, "one-way latency through a spinning daemon"},
    {"scale", add_scale, "declaring a key, and opening a reader, as a bus grows"},
    {"memory", add_memory, "the bytes for each of a million small records"},
    {"unrelated", add_unrelated, "operations beside ten times the other keys, patterns or clients"},
    {"neighbours", add_neighbours, "a put and flush beside one heavy client of the daemon"},
    {"mass-expiry", add_mass_expiry, "the same while a million keys expire"},
    {"resize", add_resize, "the longest of those while a bus of a million keys is resized"},
#ifdef WITH_FEED
    {"record", add_record, "the processor time of the daemon and the recorder, for each update"},
#endif
#ifdef WITH_NATS
    {"bridge", add_bridge, "latency and throughput of a mirror, beside bare NATS"},
#endif
};

static void print_help(void)
{
    puts("Usage: snapbus-bench [SCENARIO...] [OPTION...]\n"
         "Measures snapbus beside a floor and the peers that it was built with. Smaller is "
         "better.\n");
    for (size_t i = 0; i < COUNT(scenarios); i++)
        printf("  %-13s%s\n", scenarios[i].name, scenarios[i].summary);
    puts("\n  --quick          measure each scenario for 2 seconds, not 10\n"
         "  --seconds N      or for this long\n"
         "  --json           print a JSON row for each result\n"
         "  --sizes LIST     of values: multiples of 8, up to 256M, such as 64,4K,1M\n"
         "  --keys LIST      numbers of keys, in the rows that have many\n"
         "  --readers LIST   in fanout\n"
         "  --rate N         updates a second, in feed, paced and snapshot\n"
         "  --subjects LIST  run only the rows of these, such as snapbus,aeron, and their bases\n"
         "  --variants LIST  the same for variants, such as 'flat out'; plain means none\n"
         "  --cpus A,B       the two processors; default: the first two that it may use\n"
         "  --help, --version\n\n"
         "Examples:\n"
         "  snapbus-bench --quick\n"
         "  snapbus-bench feed --keys 10K --subjects snapbus --variants paced\n"
         "  snapbus-bench spin --sizes 256,64K --cpus 2,3 --json");
}

static _Noreturn void refuse(const char *message)
{
    fprintf(stderr, "snapbus-bench: %s (see --help)\n", message);
    exit(2);
}

/* Returns how many. K and M count in powers of `thousand`. */
static size_t parse_list(const char *name, struct list *list, uint64_t least, uint64_t most,
                         uint64_t thousand)
{
    size_t count = 0;
    char *at = optarg;
    *list = (struct list){0};
    do {
        char *start = at;
        uint64_t value = strtoull(start, &at, 10);
        bool sound = at != start && value <= most && count < LIST_MAX;
        if (*at && strchr("kKmM", *at))
            value *= strchr("kK", *at++) ? thousand : thousand * thousand;
        if (!sound || value < least || value > most || (*at && *at != ',') ||
            (thousand == 1024 && value % 8))
            refuse(text("--%s takes up to %d %s from %llu to %llu", name, LIST_MAX,
                        thousand == 1024 ? "multiples of 8" : "numbers", (unsigned long long)least,
                        (unsigned long long)most));
        list->values[count++] = value;
    } while (*at++);
    return count;
}

static void take_option(int option, const char *given)
{
    struct list list;
    char *end;
    switch (option) {
    case 'q':
        settings.seconds = 2;
        break;
    case 't':
        settings.seconds = strtod(optarg, &end);
        if (*end || !(settings.seconds > 0))
            refuse("--seconds takes a number above 0");
        break;
    case 'j':
        settings.json = true;
        break;
    case 's':
        parse_list("sizes", &settings.sizes, 8, 256 << 20, 1024);
        break;
    case 'k':
        parse_list("keys", &settings.keys, 10, SNAPBUS_SLOTS_MAX, 1000);
        break;
    case 'n':
        parse_list("readers", &settings.readers, 1, 2000, 1000);
        break;
    case 'u':
        settings.subjects = optarg;
        break;
    case 'v':
        settings.variants = optarg;
        break;
    case 'r':
        parse_list("rate", &list, 10, 1000000000, 1000);
        settings.rate = list.values[0];
        break;
    case 'c':
        if (parse_list("cpus", &list, 0, CPU_SETSIZE - 1, 1000) != 2 ||
            list.values[0] == list.values[1])
            refuse("--cpus takes two different processors");
        settings.cpus[NEAR] = (int)list.values[0];
        settings.cpus[FAR] = (int)list.values[1];
        break;
    case 'h':
    case 'V':
        option == 'h' ? print_help() : (void)printf("snapbus-bench %s\n", snapbus_version());
        exit(0);
    default:
        refuse(text(option == ':' ? "%s needs a value" : "%s is not an option", given));
    }
}

static const struct scenario *find_scenario(const char *name)
{
    for (size_t i = 0; i < COUNT(scenarios); i++)
        if (strcmp(scenarios[i].name, name) == 0)
            return &scenarios[i];
    refuse(text("there is no scenario '%s'", name));
}

static char directory[] = "/dev/shm/snapbus-bench.XXXXXX";
static char disk[] = "/var/tmp/snapbus-bench.XXXXXX";

static void prepare_process(void)
{
    cpu_set_t cpus;
    sched_getaffinity(0, sizeof cpus, &cpus);
    for (int cpu = 0, found = 0; settings.cpus[FAR] == settings.cpus[NEAR]; cpu++) {
        if (cpu == CPU_SETSIZE)
            die("it needs two processors");
        if (CPU_ISSET(cpu, &cpus) && !found++)
            settings.cpus[NEAR] = settings.cpus[FAR] = cpu;
        else if (CPU_ISSET(cpu, &cpus))
            settings.cpus[FAR] = cpu;
    }
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});

    /* The other programs are those beside this one, installed or in a build tree. */
    char self[4096] = "";
    char *path;
    const char *home = readlink("/proc/self/exe", self, sizeof self - 1) > 0 ? dirname(self) : ".";
    if (asprintf(&path, "%1$s:%1$s/../daemon:%1$s/../tools:%2$s:/usr/sbin", home,
                 getenv("PATH") ? getenv("PATH") : "/usr/bin") < 0)
        die("out of memory");
    setenv("PATH", path, 1);
    free(path);
    setenv("SNAPBUS_DIR", directory, 1);
    calibrate();
}

static int remove_file(const char *path, const struct stat *file, int kind, struct FTW *place)
{
    (void)file, (void)kind, (void)place;
    return remove(path);
}

static pid_t worker;

static void pass_on(int number)
{
    kill(worker, number);
}

/* This process only waits, so that it can clear up however the others end. */
static int supervise(void)
{
    int status;
    const int signals[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < COUNT(signals); i++)
        signal(signals[i], pass_on);
    waitpid(worker, &status, 0);
    while (wait(NULL) > 0)
        continue;
    nftw(directory, remove_file, 8, FTW_DEPTH | FTW_PHYS);
    nftw(disk, remove_file, 8, FTW_DEPTH | FTW_PHYS);
    /* iceoryx2 makes these outside its directory, under the entries' names, and leaves them. */
    glob_t left = {0};
    glob(text("/dev/shm/snapbus-bench-%d-*", worker), 0, NULL, &left);
    for (size_t i = 0; i < left.gl_pathc; i++)
        unlink(left.gl_pathv[i]);
    globfree(&left);
    return status != 0;
}

int main(int argc, char **argv)
{
    static const struct option options[] = {
        {"quick", 0, NULL, 'q'},
        {"seconds", 1, NULL, 't'},
        {"json", 0, NULL, 'j'},
        {"sizes", 1, NULL, 's'},
        {"keys", 1, NULL, 'k'},
        {"readers", 1, NULL, 'n'},
        {"rate", 1, NULL, 'r'},
        {"subjects", 1, NULL, 'u'},
        {"variants", 1, NULL, 'v'},
        {"cpus", 1, NULL, 'c'},
        {"help", 0, NULL, 'h'},
        {"version", 0, NULL, 'V'},
        {0},
    };
    for (;;) {
        int option = sb_next_option(argc, argv, ":hV", options);
        if (option == -1)
            break;
        take_option(option, argv[optind - 1]);
    }
    for (int i = optind; i < argc; i++)
        find_scenario(argv[i]);

    settings.directory = directory;
    if (!mkdtemp(directory))
        die("cannot make a directory in /dev/shm: %m");
    settings.disk = mkdtemp(disk);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    worker = fork_child();
    if (worker)
        return supervise();
    prepare_process();
    size_t count = optind < argc ? (size_t)(argc - optind) : COUNT(scenarios);
    for (size_t i = 0; i < count; i++) {
        const struct scenario *scenario =
            optind < argc ? find_scenario(argv[(size_t)optind + i]) : &scenarios[i];
        scenario->add_entries();
        run_comparison(scenario->name);
    }
    return 0;
}
