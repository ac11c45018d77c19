/* A dashboard. A producer updates 300 gauges at 200 Hz. Each of 20 viewers has an epoll loop, and
 * pulls what changed in its own panel at no more than 30 Hz. The producer renders the camera's
 * image only while somebody watches it. */
#include "example.h"

#include <string.h>
#include <sys/epoll.h>

enum { VIEWERS = 20, GAUGES = 300, STEPS = 300, IMAGE_SIZE = 480 * 640 };

static void view(snapbus_reader *reader, int panel)
{
    sleep_until(now_ns() + SECOND / 2); /* until then nobody watches */
    char prefix[32];
    snprintf(prefix, sizeof prefix, "panel/%d/*", panel);
    const char *patterns[] = {prefix, "camera"};
    size_t count = panel == 0 ? 2 : 1; /* only the first panel shows the camera */
    struct snapbus_watch_options options = {
        .struct_size = sizeof options, .flags = SNAPBUS_POLLABLE, .interval_ns = SECOND / 30};
    snapbus_watch *watch;
    snapbus_snapshot *snapshot;
    must(snapbus_watch_open(reader, patterns, count, &options, &watch));
    must(snapbus_snapshot_open(reader, patterns, count, NULL, &snapshot));

    int loop = epoll_create1(EPOLL_CLOEXEC);
    struct epoll_event event = {.events = EPOLLIN};
    if (epoll_ctl(loop, EPOLL_CTL_ADD, snapbus_watch_fd(watch), &event) < 0)
        err(1, "epoll");
    int redraws = 0, changes = 0;
    for (;;) {
        while (must(snapbus_watch_wait(watch, 0)) > 0) {
            changes += must(snapbus_snapshot_refresh(snapshot));
            redraws++; /* a real viewer draws each snapbus_snapshot_change() here */
        }
        if (!writer_lives(reader))
            break;
        epoll_wait(loop, &event, 1, -1);
    }
    printf("viewer %d: %d redraws for %d changes\n", panel, redraws, changes);
    close(loop);
    snapbus_snapshot_close(snapshot);
    snapbus_watch_close(watch);
}

int main(void)
{
    snapbus_writer *writer;
    snapbus_slot *camera, *gauges[GAUGES];
    must(snapbus_writer_open(NULL, NULL, &writer));
    must(snapbus_declare(writer, "camera", "u8[480][640]", NULL, &camera));
    for (int i = 0; i < GAUGES; i++) {
        char key[32];
        snprintf(key, sizeof key, "panel/%d/gauge/%d", i % VIEWERS, i / VIEWERS);
        must(snapbus_declare(writer, key, "f64", NULL, &gauges[i]));
    }
    for (int panel = 0; panel < VIEWERS; panel++)
        start(view, panel);

    int images = 0;
    for (int step = 0; step < STEPS; step++) {
        for (int i = step % 7; i < GAUGES; i += 7)
            snapbus_stage(gauges[i], &(double){drand48()}, sizeof(double));
        if (must(snapbus_watched(camera))) {
            void *image;
            must(snapbus_reserve(camera, IMAGE_SIZE, &image));
            memset(image, step, IMAGE_SIZE);
            images++;
        }
        must(snapbus_commit(writer));
        sleep_until(now_ns() + 5 * MS);
    }

    for (int i = 0; i < GAUGES; i++)
        snapbus_slot_close(gauges[i]);
    snapbus_slot_close(camera);
    snapbus_writer_close(writer);
    int failed = join();
    printf("producer: rendered %d images in %d steps\n", images, STEPS);
    return failed;
}
