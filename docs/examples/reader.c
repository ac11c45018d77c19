#include <err.h>
#include <snapbus.h>
#include <stdio.h>

int main(void)
{
    snapbus_reader *reader;
    snapbus_key *key;
    double speed;
    if (snapbus_reader_open(NULL, NULL, &reader) < 0 ||
        snapbus_key_open(reader, "robot/speed", "f64", &key) < 0 ||
        snapbus_read(key, &speed, sizeof speed, NULL) < 0)
        errx(1, "%s", snapbus_error());
    printf("%g m/s\n", speed);
    snapbus_key_close(key);
    snapbus_reader_close(reader);
}
