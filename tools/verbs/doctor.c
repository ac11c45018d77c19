#include <glob.h>
#include <ini.h>
#include <linux/io_uring.h>
#include <stdarg.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "reader/reader.h"
#include "support/bus.h"
#include "support/inspect.h"
#include "support/terminal.h"
#include "verbs/verbs.h"

enum level { FINE, WARNING, PROBLEM };

enum { FIRST_ORDINARY_UID = 1000, LITTLE_SPACE = 16 << 20 };

struct doctor {
    const char *bus;
    uint64_t free_bytes;
    bool has_problem;
};

/* What follows a line break in the text is the advice. */
SB_PRINTF(3, 4)
static void report(struct doctor *doctor, enum level level, const char *format, ...)
{
    static const char *const names[] = {"ok", "warning", "problem"};
    char text[2 * SB_MESSAGE_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    char *advice = level == FINE ? NULL : strrchr(text, '\n');
    if (advice)
        *advice++ = '\0';
    doctor->has_problem |= level == PROBLEM;
    static const enum colour colours[] = {[FINE] = GREEN, [WARNING] = YELLOW, [PROBLEM] = RED};
    terminal_colour(colours[level]);
    printf("%-9s", names[level]);
    terminal_colour(PLAIN);
    puts(escaped(text));
    if (advice)
        printf("%9s%s\n", "", escaped(advice));
}

static void check_directory(struct doctor *doctor)
{
    const char *directory = sb_bus_directory();
    struct statvfs system;
    if (statvfs(directory, &system) < 0) {
        report(doctor, PROBLEM, "cannot examine %s: %m\nMount a tmpfs there, or set SNAPBUS_DIR.",
               directory);
        return;
    }
    doctor->free_bytes = (uint64_t)system.f_bavail * system.f_frsize;
    if (doctor->free_bytes < LITTLE_SPACE)
        report(doctor, doctor->free_bytes < LITTLE_SPACE / 16 ? PROBLEM : WARNING,
               "%s has only %s of space left\nFree some, or enlarge it: 'mount -o remount,size=2G "
               "%s', or --shm-size for a container.",
               directory, sb_format_size((double)doctor->free_bytes).text, directory);
    else
        report(doctor, FINE, "%s has %s of space left", directory,
               sb_format_size((double)doctor->free_bytes).text);
    if (access(directory, W_OK) < 0)
        report(doctor, WARNING,
               "you cannot write to %s: %m\nYou can read buses here. To start "
               "one, set SNAPBUS_DIR to a tmpfs that you can write to.",
               directory);
}

static void check_uring(struct doctor *doctor)
{
    int fd = (int)syscall(SYS_io_uring_setup, 2, &(struct io_uring_params){0});
    if (fd < 0)
        report(doctor, WARNING,
               "io_uring is refused: %m\nNothing to do: snapbusd uses epoll, "
               "unless it is given --io uring.");
    else
        report(doctor, FINE, "io_uring is available");
    sb_close(&fd);
}

static int on_setting(void *removes, const char *section, const char *name, const char *value)
{
    if (strcmp(section, "Login") == 0 && strcmp(name, "RemoveIPC") == 0)
        *(bool *)removes = (*value && strchr("1yYtT", *value)) || strcasecmp(value, "on") == 0;
    return 1;
}

static bool logind_removes_ipc(void)
{
    bool removes = true;
    glob_t files = {0};
    glob("{/etc/systemd/logind.conf,{/usr/lib,/run,/etc}/systemd/logind.conf.d/*.conf}", GLOB_BRACE,
         NULL, &files);
    for (size_t i = 0; i < files.gl_pathc; i++)
        ini_parse(files.gl_pathv[i], on_setting, &removes);
    globfree(&files);
    return removes;
}

static void check_remove_ipc(struct doctor *doctor)
{
    if (access("/run/systemd/system", F_OK) == 0 && geteuid() >= FIRST_ORDINARY_UID &&
        strncmp(sb_bus_directory(), "/dev/shm", 8) == 0 && logind_removes_ipc())
        report(doctor, WARNING,
               "systemd's RemoveIPC deletes your buses when you log out\nRun the "
               "writer as a system user, or run 'loginctl enable-linger'.");
    else
        report(doctor, FINE, "systemd's RemoveIPC does not apply to your buses");
}

static void check_permissions(struct doctor *doctor, const snapbus_reader *reader, bool alive)
{
    const struct sb_paths *paths = &reader->paths;
    const char *files[] = {paths->region, paths->lock, paths->socket};
    const mode_t forbidden_modes[] = {0022, 0066, 0};
    for (size_t i = 0; i < SB_COUNT(files); i++) {
        struct stat file;
        mode_t forbidden = forbidden_modes[i];
        if (lstat(files[i], &file) < 0 && alive)
            report(doctor, PROBLEM, "%s is missing under a live writer\nRestart the writer.",
                   files[i]);
        else if (lstat(files[i], &file) < 0)
            continue;
        else if (file.st_uid != reader->region.owner)
            report(doctor, PROBLEM,
                   "%s belongs to uid %u, and the bus to uid %u\nRemove that file "
                   "as root, or no writer can start.",
                   files[i], file.st_uid, reader->region.owner);
        else if (file.st_mode & forbidden)
            report(doctor, PROBLEM,
                   "%s has the permissions %04o, so others can harm the bus\nRun "
                   "'chmod %04o %s'.",
                   files[i], file.st_mode & 0777, file.st_mode & 0777 & ~forbidden, files[i]);
    }
}

static void check_status(struct doctor *doctor, const char *name,
                         const struct snapbus_status *status)
{
    if (!(status->flags & SNAPBUS_ALIVE))
        report(doctor, WARNING,
               "bus '%s' is left over: its writer is %s\nStart a writer, or free "
               "its %s with 'snapbus --bus %s rm'.",
               name, bus_writer_text(status), sb_format_size((double)status->used).text, name);
    if (status->used > status->size / 10 * 9 || status->slots > status->max_slots * 9 / 10)
        report(doctor, WARNING,
               "bus '%s' has used over 90%% of its size or its slots\nDelete keys, "
               "or create it again with a larger --size or --max-slots.",
               name);
    else if (status->size - status->used > doctor->free_bytes)
        report(doctor, WARNING,
               "bus '%s' may grow to %s, for which there is no space\nEnlarge %s "
               "if the bus needs that much.",
               name, sb_format_size((double)status->size).text, sb_bus_directory());
    if (status->save_error)
        report(doctor, PROBLEM,
               "bus '%s' cannot save its state: %s\nMend the disk or directory of "
               "--state; the daemon keeps trying.",
               name, strerror((int)status->save_error));
}

/* Returns the number of keys. */
static int examine(const char *name, snapbus_reader **reader, struct snapbus_status *status)
{
    int r = bus_open_whoever_owns(name, &(uid_t){0}, reader);
    if (r < 0)
        return r;
    r = snapbus_reader_status(*reader, status);
    if (r < 0)
        return r;
    return inspect_integrity(*reader);
}

static void check_bus(const char *name, void *context)
{
    struct doctor *doctor = context;
    struct snapbus_status status = {.struct_size = sizeof status};
    snapbus_reader *reader;
    if (doctor->bus && strcmp(name, doctor->bus) != 0)
        return;
    int r = examine(name, &reader, &status);
    if (r >= 0) {
        report(doctor, FINE, "bus '%s' is intact, with %s", name, count_text((uint64_t)r, "key"));
        if (bus_is_of_stranger(name))
            report(doctor, WARNING, "%s\nUntil then, your readers and producers refuse it.",
                   snapbus_error());
        check_permissions(doctor, reader, status.flags & SNAPBUS_ALIVE);
        check_status(doctor, name, &status);
    } else if (r == -ENOENT) {
        report(doctor, WARNING,
               "bus '%s' has leftover files, and no values\nRemove them with "
               "'snapbus --bus %s rm'.",
               name, name);
    } else if (r == -EACCES) {
        report(doctor, WARNING,
               "you have no permission to read bus '%s'\nIts user can allow that "
               "with snapbusd --mode or --group.",
               name);
    } else if (r == -EBADMSG) {
        report(doctor, PROBLEM, "bus '%s': %s\nStop its writer, and run 'snapbus --bus %s rm'.",
               name, snapbus_error(), name);
    } else {
        report(doctor, WARNING, "%s\nCheck it with the snapbus that made it, or remove the file.",
               snapbus_error());
    }
    snapbus_reader_close(reader);
}

static int run(const struct command *command)
{
    struct doctor doctor = {.bus = command->bus ? bus_name(command) : NULL};
    check_directory(&doctor);
    check_uring(&doctor);
    check_remove_ipc(&doctor);
    int r = bus_each(check_bus, &doctor);
    if (r < 0)
        return r;
    return doctor.has_problem ? FAILED : DONE;
}

const struct verb doctor_verb = {
    .name = "doctor",
    .operands = "",
    .summary = "Check this machine and its buses, and say what to do",
    .details = "It changes nothing. The exit status is 1 if it finds a problem, and 0 for mere "
               "warnings.\nIt checks every bus, unless --bus names one.",
    .examples = "  snapbus doctor\n"
                "  snapbus doctor --bus robot",
    .run = run,
};
