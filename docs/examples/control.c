/* control COMMAND_BUS SECONDS: moves an axis towards its target, at 1 kHz. */
#include <sched.h>
#include <sys/mman.h>

#include "control_loop.h"

int main(int argc, char **argv)
{
    if (argc != 3)
        errx(2, "usage: control COMMAND_BUS SECONDS");
    /* Before any bus is opened. */
    if (mlockall(MCL_CURRENT | MCL_FUTURE) < 0)
        warn("going on without locked memory");
    if (sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){.sched_priority = 10}) < 0)
        warn("going on without real-time scheduling");

    struct loop loop;
    open_loop(&loop, argv[1]);
    int64_t due_ns = now_ns();
    for (long left = (long)(strtod(argv[2], NULL) * 1000); left > 0; left--) {
        due_ns += MS;
        sleep_until(due_ns);
        tick(&loop);
    }
    printf("at %.2f, after command %" PRIu64 "\n", loop.state.position, loop.state.command);
    close_loop(&loop);
}
