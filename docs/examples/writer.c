#include <err.h>
#include <snapbus.h>

int main(void)
{
    snapbus_writer *writer;
    snapbus_slot *slot;
    double speed = 1.5;
    if (snapbus_writer_open(NULL, NULL, &writer) < 0 ||
        snapbus_declare(writer, "robot/speed", "f64", NULL, &slot) < 0 ||
        snapbus_publish(slot, &speed, sizeof speed) < 0)
        errx(1, "%s", snapbus_error());
    snapbus_slot_close(slot);
    snapbus_writer_close(writer);
}
