#include <err.h>
#include <snapbus.h>
#include <unistd.h>

int main(void)
{
    struct snapbus_slot_options options = {sizeof options, .max_age_ns = 500000000};
    snapbus_writer *writer;
    snapbus_slot *slot;
    if (snapbus_writer_open(NULL, NULL, &writer) < 0 ||
        snapbus_declare(writer, "robot/speed", "f64", &options, &slot) < 0)
        errx(1, "%s", snapbus_error());
    for (unsigned tick = 0;; tick++) {
        double speed = tick % 50 / 10.0;
        if (snapbus_publish(slot, &speed, sizeof speed) < 0)
            errx(1, "%s", snapbus_error());
        usleep(100000);
    }
}
