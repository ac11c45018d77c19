#include "claims/absences.h"

#include <sys/inotify.h>

#define STEP_NS (200 * SB_MICROSECOND)
#define UNREPORTED_INTERVAL_NS (20 * SB_MILLISECOND)

/* The kernel reports a close a moment before it drops the lock. So a report is followed by several
 * sweeps, each this many times later than the one before. */
#define SECOND_SWEEP_NS (2 * SB_MILLISECOND)
enum { BACKING_OFF = 16 };

void absences_init(struct absences *absences)
{
    *absences = (struct absences){
        .inotify = inotify_init1(IN_CLOEXEC | IN_NONBLOCK), .watch = -1, .sweep_at_ns = INT64_MAX};
}

/* The files in the directory are reported too, with their names. */
static bool take_reports(const struct absences *absences)
{
    _Alignas(struct inotify_event) char reports[4096];
    ssize_t size = read(absences->inotify, reports, sizeof reports);
    bool is_of_directory = false;
    for (ssize_t at = 0; at < size;) {
        const struct inotify_event *report = (const void *)(reports + at);
        is_of_directory |= !report->len && !(report->mask & IN_IGNORED);
        at += (ssize_t)(sizeof *report + report->len);
    }
    return is_of_directory;
}

static void begin_sweep(struct absences *absences, struct claims *claims)
{
    const char *directory = sb_writer_host(claims->writer)->paths.directory;
    absences->watch = inotify_add_watch(absences->inotify, directory, IN_CLOSE_NOWRITE);
    absences->delay_ns = SB_MAX(BACKING_OFF * absences->delay_ns, SECOND_SWEEP_NS);
    absences->spent_ns = 0;
    absences->has_found_any = false;
    absences->is_sweeping = true;
    claims->next_to_check = claims->holders;
}

static void sweep_some(struct absences *absences, struct claims *claims)
{
    int64_t start_ns = sb_now_ns();
    while (claims->next_to_check && sb_now_ns() - start_ns < STEP_NS) {
        struct holder *holder = claims->next_to_check;
        claims->next_to_check = holder->next;
        if (!holder->claimant && !claims_end_if_gone(claims, holder))
            absences->has_found_any = true;
    }
    absences->spent_ns += sb_now_ns() - start_ns;
    claims_reap(claims, false);
}

static void end_sweep(struct absences *absences, int64_t now_ns)
{
    absences->is_sweeping = false;
    absences->rest_until_ns = now_ns + 2 * absences->spent_ns;
    absences->sweep_at_ns = INT64_MAX;
    if (!absences->has_found_any) {
        inotify_rm_watch(absences->inotify, absences->watch);
        absences->watch = -1;
    } else if (absences->watch < 0) {
        absences->delay_ns = 0;
        absences->sweep_at_ns = now_ns + SB_MAX(UNREPORTED_INTERVAL_NS, 50 * absences->spent_ns);
    } else if (absences->delay_ns < SB_SECOND) {
        absences->sweep_at_ns = SB_MAX(now_ns + absences->delay_ns, absences->rest_until_ns);
    }
}

int64_t absences_check(struct absences *absences, struct claims *claims, bool has_report,
                       int64_t now_ns)
{
    absences->has_news |= has_report && take_reports(absences);
    absences->has_news |= claims->has_new_absence;
    claims->has_new_absence = false;
    if (absences->has_news && !absences->is_sweeping) {
        absences->has_news = false;
        absences->delay_ns = 0;
        absences->sweep_at_ns = absences->rest_until_ns;
    }
    if (now_ns < absences->sweep_at_ns)
        return absences->sweep_at_ns;
    if (!absences->is_sweeping)
        begin_sweep(absences, claims);
    sweep_some(absences, claims);
    if (!claims->next_to_check)
        end_sweep(absences, now_ns);
    return absences->has_news ? now_ns : absences->sweep_at_ns;
}
