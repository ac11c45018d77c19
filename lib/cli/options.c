#include "cli/options.h"

#include <fcntl.h>
#include <string.h>

int sb_next_option(int argc, char **argv, const char *letters, const struct option *options)
{
    int index = -1;
    int option = getopt_long(argc, argv, letters, options, &index);
    if (index < 0)
        return option;
    int after_name = optind - (optarg == argv[optind - 1]);
    if (strcspn(argv[after_name - 1] + 2, "=") == strlen(options[index].name))
        return option;
    optind = after_name;
    return '?';
}

void sb_fill_standard_streams(void)
{
    for (int fd = 0; fd < 3; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", fd ? O_RDONLY : O_WRONLY);
}
