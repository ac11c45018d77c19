/* The results, as a table or as JSON rows. */
#include <inttypes.h>
#include <math.h>

#include "bench.h"

enum { BINS = 16 };

struct spread {
    double low; /* the 10th percentile */
    double median;
    double high; /* the 90th */
};

static int by_value(const void *left, const void *right)
{
    float a = *(const float *)left;
    float b = *(const float *)right;
    return (a > b) - (a < b);
}

void sort_floats(float *values, size_t count)
{
    qsort(values, count, sizeof *values, by_value);
}

static double quantile(const float *sorted, size_t count, double share)
{
    return sorted[(size_t)lround(share * (double)(count - 1))];
}

static double percentile(const struct entry *entry, double percent)
{
    return quantile(entry->samples, entry->sample_count, percent / 100);
}

static struct spread ratio_of(const struct entry *entry, const struct entry *base, size_t rounds)
{
    static float ratios[ROUNDS_MAX];
    for (size_t i = 0; i < rounds; i++)
        ratios[i] = entry->rounds[i] / fmaxf(base->rounds[i], 0.01F);
    sort_floats(ratios, rounds);
    return (struct spread){quantile(ratios, rounds, 0.1), quantile(ratios, rounds, 0.5),
                           quantile(ratios, rounds, 0.9)};
}

/* Over all samples, since a round has too few for its own p99. */
static double p99_ratio(const struct entry *entry, const struct entry *base)
{
    return percentile(entry, 99) / fmax(percentile(base, 99), 0.01);
}

static const char *counted(const struct entry *entry)
{
    return entry->counted ? entry->counted : "keys";
}

static const char *label(const struct entry *entry)
{
    char own[96];
    int size = snprintf(own, sizeof own, "%s", entry->subject);
    if (entry->variant)
        size += snprintf(own + size, sizeof own - (size_t)size, ", %s", entry->variant);
    const uint64_t figures[] = {entry->keys, entry->readers, entry->rate};
    const char *const units[] = {text(" %s", counted(entry)),
                                 entry->readers == 1 ? " reader" : " readers", "/s"};
    for (size_t i = 0; i < COUNT(figures); i++)
        if (figures[i] && (size_t)size < sizeof own)
            size += snprintf(own + size, sizeof own - (size_t)size, ", %" PRIu64 "%s", figures[i],
                             units[i]);
    return text("%s", own);
}

static void print_json(const char *scenario, const struct entry *entry, size_t rounds)
{
    printf("{\"scenario\":\"%s\",\"subject\":\"%s\",\"size\":%zu,\"unit\":\"%s\",\"median\":%.2f,"
           "\"p99\":%.2f,\"p999\":%.2f,\"max\":%.2f,\"samples\":%zu,\"rounds\":%zu",
           scenario, entry->subject, entry->size, entry->in_bytes ? "bytes" : "ns",
           percentile(entry, 50), percentile(entry, 99), percentile(entry, 99.9),
           percentile(entry, 100), entry->sample_count, rounds);
    if (entry->variant)
        printf(",\"variant\":\"%s\"", entry->variant);
    const uint64_t figures[] = {entry->keys, entry->readers, entry->rate};
    const char *const names[] = {counted(entry), "readers", "rate"};
    for (size_t i = 0; i < COUNT(figures); i++)
        if (figures[i])
            printf(",\"%s\":%" PRIu64, names[i], figures[i]);
    if (entry->extra_name)
        printf(",\"%s\":%" PRIu64, entry->extra_name, entry->shared->extra);
    if (entry->second_extra_name)
        printf(",\"%s\":%" PRIu64, entry->second_extra_name, entry->shared->second_extra);
    if (entry->base) {
        struct spread ratio = ratio_of(entry, entry->base, rounds);
        printf(",\"ratio\":%.3f,\"ratio_p10\":%.3f,\"ratio_p90\":%.3f,\"ratio_to\":\"%s\"",
               ratio.median, ratio.low, ratio.high, label(entry->base));
        printf(",\"p99_ratio\":%.3f", p99_ratio(entry, entry->base));
    }
    if (entry->ours) {
        printf(",\"ratio_to_snapbus\":%.3f", ratio_of(entry, entry->ours, rounds).median);
        printf(",\"p99_ratio_to_snapbus\":%.3f", p99_ratio(entry, entry->ours));
    }
    puts("}");
}

static const char *duration(double ns)
{
    const char *unit = ns < 1e3 ? "ns" : ns < 1e6 ? "us" : ns < 1e9 ? "ms" : "s ";
    while (ns >= 1e3)
        ns /= 1e3;
    return text("%.*f %s", ns < 99.95, ns, unit);
}

static const char *figure_text(const struct entry *entry, double figure)
{
    return entry->in_bytes ? text("%.0f B ", figure) : duration(figure);
}

static const char *size_text(size_t size)
{
    if (size % (1 << 20) == 0)
        return text("%zu MiB", size >> 20);
    if (size % 1024)
        return text("%zu B", size);
    return text("%zu KiB", size >> 10);
}

/* From a quarter of the median to 64 times the median, two bins to a doubling. */
static void print_histogram(const struct entry *entry)
{
    static const char *const bars[] = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    size_t counts[BINS] = {0};
    double median = fmax(percentile(entry, 50), 0.01);
    for (size_t i = 0; i < entry->sample_count; i++)
        counts[(int)fmin(fmax(2 * log2(entry->samples[i] / median) + 4.5, 0), BINS - 1)]++;
    for (int i = 0; i < BINS; i++)
        fputs(bars[(int)ceil(8 * sqrt((double)counts[i] / (double)entry->sample_count))], stdout);
}

static void print_row(const struct entry *entry, size_t rounds, int width)
{
    printf("%-*s %8s", width, label(entry), size_text(entry->size));
    const double percents[] = {50, 99, 99.9, 100};
    for (size_t i = 0; i < COUNT(percents); i++)
        printf(" %8s", figure_text(entry, percentile(entry, percents[i])));
    fputs("  ", stdout);
    print_histogram(entry);
    if (entry->base && entry->base != entry) {
        struct spread ratio = ratio_of(entry, entry->base, rounds);
        printf("  %.2f (%.2f-%.2f) x %s", ratio.median, ratio.low, ratio.high,
               strcmp(entry->base->subject, "floor") ? label(entry->base) : "floor");
        printf(" (p99 %.2f)", p99_ratio(entry, entry->base));
    }
    if (entry->ours) {
        printf("  %.2f x snapbus", ratio_of(entry, entry->ours, rounds).median);
        printf(" (p99 %.2f)", p99_ratio(entry, entry->ours));
    }
    if (entry->extra_name)
        printf("  %s: %" PRIu64, entry->extra_name, entry->shared->extra);
    if (entry->second_extra_name)
        printf("  %s: %" PRIu64, entry->second_extra_name, entry->shared->second_extra);
    putchar('\n');
}

void report(const char *scenario, struct entry *const *entries, size_t count, size_t rounds)
{
    int width = (int)strlen(scenario);
    for (size_t i = 0; i < count; i++) {
        sort_floats(entries[i]->samples, entries[i]->sample_count);
        int own = (int)strlen(label(entries[i]));
        width = own > width ? own : width;
    }
    if (!settings.json)
        printf("%-*s %8s %8s %8s %8s %8s  %s  median of %zu rounds' ratios (p10-p90)\n", width,
               scenario, "size", "p50", "p99", "p99.9", "max", "1/4 p50  x8  x64", rounds);
    for (size_t i = 0; i < count; i++) {
        if (settings.json)
            print_json(scenario, entries[i], rounds);
        else
            print_row(entries[i], rounds, width);
    }
    if (!settings.json)
        putchar('\n');
    fflush(stdout);
}
