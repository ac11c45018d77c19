/* snapbusd: owns a bus, and commits the frames of its producers. */
#include "cli/log.h"
#include "cli/options.h"
#include "service.h"
#include "system/logger.h"
#include "system/process.h"

static int start(struct service *service, struct config *config)
{
    int r = config_load(config, service->argc, service->argv);
    if (r < 0)
        return r;
    r = bus_init(service->bus, config);
    if (r < 0)
        return r;
    r = pager_init(&service->pager);
    if (r < 0)
        return r;
    r = resize_init(&service->resize);
    if (r < 0)
        return r;
    absences_init(&service->absences);
    service->signals = process_prepare(config);
    if (service->signals < 0)
        return service->signals;
    return bus_open(service->bus);
}

static int run(struct service *service, struct config *config)
{
    int r = start(service, config);
    while (r == 0) {
        r = service_run(service);
        if (r == PUBLISH_AGAIN)
            r = bus_publish_again(service->bus);
    }
    return r;
}

int main(int argc, char **argv)
{
    static struct config config;
    static struct bus bus;
    static struct service service = {&bus};
    sb_fill_standard_streams();
    service.argc = argc;
    service.argv = argv;
    int r = run(&service, &config);
    sb_log("%s", r < 0 ? snapbus_error() : "stopped; the last values stay readable");
    snapbus_writer_close(bus.writer);
    logger_flush();
    return r < 0;
}
