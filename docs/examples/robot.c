/* Robot state. An estimator commits pose, twist and covariance together at 200 Hz, beside a 1 MiB
 * map. A controller never mixes two frames, looks up an earlier pose, and stops when the estimate
 * turns stale. */
#include "example.h"

#include <string.h>

#define POSE "{step:u64,position:f64[3],rotation:f64[4]}"
#define TWIST "{step:u64,linear:f64[3],angular:f64[3]}"
#define COVARIANCE "{step:u64,matrix:f64[6][6]}"

struct pose {
    uint64_t step;
    double position[3], rotation[4];
};
struct twist {
    uint64_t step;
    double linear[3], angular[3];
};
struct covariance {
    uint64_t step;
    double matrix[6][6];
};
enum { MAP_SIZE = 1024 * 1024 };

static void estimate(snapbus_writer *writer)
{
    struct snapbus_slot_options options = {
        .struct_size = sizeof options, .depth = 256, .max_age_ns = 250 * MS};
    snapbus_slot *slots[4];
    must(snapbus_declare(writer, "state/pose", POSE, &options, &slots[0]));
    must(snapbus_declare(writer, "state/twist", TWIST, &options, &slots[1]));
    must(snapbus_declare(writer, "state/covariance", COVARIANCE, &options, &slots[2]));
    must(snapbus_declare(writer, "map", "u8[1024][1024]", NULL, &slots[3]));

    int64_t time_ns = now_ns();
    for (uint64_t step = 0; step < 200; step++) {
        struct pose pose = {step, {0.005 * (double)step, 0, 0}, {1, 0, 0, 0}};
        struct twist twist = {step, {1, 0, 0}, {0, 0, 0}};
        struct covariance covariance = {step, {{0.01}}};
        snapbus_stage(slots[0], &pose, sizeof pose);
        snapbus_stage(slots[1], &twist, sizeof twist);
        snapbus_stage(slots[2], &covariance, sizeof covariance);
        if (step % 20 == 0) {
            void *map; /* drawn in shared memory: no copy */
            must(snapbus_reserve(slots[3], MAP_SIZE, &map));
            memset(map, (int)step, MAP_SIZE);
        }
        must(snapbus_commit(writer));
        sleep_until(time_ns += 5 * MS);
    }
    for (int i = 0; i < 4; i++)
        snapbus_slot_close(slots[i]);
}

static void control(snapbus_reader *reader, int number)
{
    const char *patterns[] = {"state/*"};
    snapbus_snapshot *state;
    snapbus_watch *watch;
    snapbus_key *poses;
    must(snapbus_snapshot_open(reader, patterns, 1, NULL, &state));
    must(snapbus_watch_open(reader, patterns, 1, NULL, &watch));
    must(snapbus_key_open(reader, "state/pose", POSE, &poses));

    const struct snapbus_item *item = NULL;
    int cycles = 0;
    for (; !item || !(item->info.flags & SNAPBUS_STALE); cycles++) {
        must(snapbus_watch_wait(watch, 20 * MS));
        must(snapbus_snapshot_refresh(state));
        if (!(item = snapbus_snapshot_find(state, "state/pose")))
            continue;
        const struct pose *pose = item->value;
        const struct twist *twist = snapbus_snapshot_find(state, "state/twist")->value;
        const struct covariance *spread = snapbus_snapshot_find(state, "state/covariance")->value;
        if (twist->step != pose->step || spread->step != pose->step)
            errx(1, "two frames were mixed");
    }
    printf("controller %d: the estimate is stale after %d cycles, so it stops\n", number, cycles);

    /* Where was the robot when a camera took its picture, 100 ms before the last estimate? */
    struct pose then;
    must(snapbus_read_at(poses, item->info.time_ns - 100 * MS, &then, sizeof then, NULL));
    printf("controller %d: the picture was taken at x = %.3f m\n", number, then.position[0]);

    snapbus_key_close(poses);
    snapbus_watch_close(watch);
    snapbus_snapshot_close(state);
}

int main(void)
{
    snapbus_writer *writer;
    must(snapbus_writer_open(NULL, NULL, &writer));
    start(control, 1);
    estimate(writer);
    snapbus_writer_close(writer);
    return join();
}
