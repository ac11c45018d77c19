/* Running the entries in turn. */
#include <signal.h>
#include <sys/wait.h>

#include "bench.h"

enum { ENTRIES_MAX = 256, LEAST_ROUNDS = 3, STALL_SECONDS = 120 };

static struct entry *entries[ENTRIES_MAX];
static size_t entry_count;

/* In an entry's process. */
static enum side own_side;

struct entry *add_entry(struct entry entry)
{
    static unsigned serial;
    struct entry *made = malloc(sizeof *made);
    if (!made || entry_count == ENTRIES_MAX)
        die("a scenario is limited to %d rows", ENTRIES_MAX);
    *made = entry;
    snprintf(made->name, sizeof made->name, "bench-%d-%u", getpid(), serial++);
    struct shared_state *shared = made->shared = shared_memory(sizeof *shared);
    sem_t *semaphores[] = {shared->start, shared->start + 1, &shared->finished, shared->signal,
                           shared->signal + 1};
    for (size_t i = 0; i < COUNT(semaphores); i++)
        sem_init(semaphores[i], 1, 0);
    return entries[entry_count++] = made;
}

struct entry *add_floor(struct entry entry)
{
    struct entry *floor = add_entry(entry);
    floor->base = floor;
    return floor;
}

static bool is_listed(const char *name, const char *list)
{
    if (!list)
        return true;
    for (const char *at = list;; at++) {
        size_t length = strcspn(at, ",");
        if (length == strlen(name) && strncmp(at, name, length) == 0)
            return true;
        at += length;
        if (!*at)
            return false;
    }
}

bool is_chosen(const struct entry *entry)
{
    const char *variant = entry->variant ? entry->variant : "plain";
    return is_listed(entry->subject, settings.subjects) && is_listed(variant, settings.variants);
}

static bool is_needed(const struct entry *entry)
{
    for (size_t i = 0; i < entry_count; i++)
        if (entries[i] != entry && entries[i]->base == entry && is_needed(entries[i]))
            return true;
    return is_chosen(entry);
}

static void drop_unneeded_entries(void)
{
    struct entry *all[ENTRIES_MAX];
    bool needed[ENTRIES_MAX];
    size_t count = entry_count;
    for (size_t i = 0; i < count; i++) {
        all[i] = entries[i];
        needed[i] = is_needed(all[i]);
        if (all[i]->ours && !is_needed(all[i]->ours))
            all[i]->ours = NULL;
    }
    entry_count = 0;
    for (size_t i = 0; i < count; i++) {
        if (needed[i])
            entries[entry_count++] = all[i];
        else
            free(all[i]);
    }
}

void await(sem_t *semaphore)
{
    while (sem_wait(semaphore) < 0)
        continue;
}

bool next_round(struct entry *entry)
{
    /* Only now, so that the threads of a subject may run anywhere. */
    static bool pinned;
    if (!pinned)
        pin(0, own_side);
    pinned = true;
    sem_post(&entry->shared->finished);
    await(&entry->shared->start[own_side]);
    return !entry->shared->over;
}

void record(struct entry *entry, double ns)
{
    if (entry->shared->sample_count < ROUND_SAMPLES)
        entry->shared->samples[entry->shared->sample_count++] = (float)ns;
}

static void await_side(const struct entry *entry)
{
    for (time_t give_up = time(NULL) + STALL_SECONDS;;) {
        struct timespec until = {.tv_sec = time(NULL) + 2};
        if (sem_timedwait(&entry->shared->finished, &until) == 0)
            return;
        for (int side = 0; side < 2; side++)
            if (entry->pids[side] && waitpid(entry->pids[side], NULL, WNOHANG))
                die("%s has failed", entry->subject);
        if (time(NULL) > give_up)
            die("%s makes no progress", entry->subject);
    }
}

static void start_entry(struct entry *entry)
{
    for (own_side = NEAR; own_side <= FAR; own_side++) {
        if (!entry->sides[own_side])
            continue;
        entry->pids[own_side] = fork_child();
        if (!entry->pids[own_side]) {
            entry->sides[own_side](entry);
            exit(0);
        }
        await_side(entry);
    }
}

static void stop_entry(const struct entry *entry)
{
    entry->shared->over = true;
    for (int side = FAR; side >= NEAR; side--) {
        int status = 0;
        sem_post(&entry->shared->start[side]);
        if (entry->pids[side] && (waitpid(entry->pids[side], &status, 0) < 0 || status))
            die("%s has failed", entry->subject);
    }
}

/* A round's figure is the mean of its middle half: a median that is finer than the clock's step. */
static float run_round(struct entry *entry, bool kept)
{
    struct shared_state *shared = entry->shared;
    shared->sample_count = 0;
    for (int side = FAR; side >= NEAR; side--)
        if (entry->pids[side])
            sem_post(&shared->start[side]);
    for (int side = NEAR; side <= FAR; side++)
        if (entry->pids[side])
            await_side(entry);

    size_t count = shared->sample_count;
    sort_floats(shared->samples, count);
    entry->samples = realloc(entry->samples, (entry->sample_count + count) * sizeof(float));
    if (!count || !entry->samples)
        die("%s has given no samples", entry->subject);
    memcpy(entry->samples + entry->sample_count, shared->samples, count * sizeof(float));
    entry->sample_count += kept ? count : 0;
    size_t quarter = count / 4;
    double sum = 0;
    for (size_t i = quarter; i < count - quarter; i++)
        sum += shared->samples[i];
    return (float)(sum / (double)(count - 2 * quarter));
}

static void show_progress(const char *scenario, double done)
{
    static int shown = -1;
    int percent = done < 1 ? (int)(100 * done) : 100;
    if (percent != shown && isatty(STDERR_FILENO))
        fprintf(stderr, percent < 100 ? "\r%s: %d%%" : "\r\033[K", scenario, percent);
    shown = percent;
}

void run_comparison(const char *scenario)
{
    drop_unneeded_entries();
    if (!entry_count) {
        fprintf(stderr, "snapbus-bench: %s has no row of those subjects and variants\n", scenario);
        stop_servers();
        return;
    }
    show_progress(scenario, 0);
    for (size_t i = 0; i < entry_count; i++) {
        start_entry(entries[i]);
        run_round(entries[i], false);
    }
    size_t rounds = 0;
    uint64_t start = now();
    for (double done = 0; rounds < ROUNDS_MAX && (done < 1 || rounds < LEAST_ROUNDS); rounds++) {
        /* Back and forth, so that no entry always follows the same one. */
        for (size_t i = 0; i < entry_count; i++) {
            struct entry *entry = entries[rounds % 2 ? entry_count - 1 - i : i];
            entry->rounds[rounds] = run_round(entry, true);
        }
        done = span_ns(start, now()) / 1e9 / settings.seconds;
        show_progress(scenario, done);
    }
    show_progress(scenario, 1);
    for (size_t i = 0; i < entry_count; i++)
        stop_entry(entries[i]);
    stop_servers();
    report(scenario, entries, entry_count, rounds);
    for (; entry_count; free(entries[--entry_count])) {
        snapbus_remove(entries[entry_count - 1]->name);
        free(entries[entry_count - 1]->samples);
    }
}
