/* What a second user can and cannot do. */
#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "base/paths.h"
#include "support/suite.h"

SUITE(access);

enum { READERS = 60001, WRITERS = 60002 };

static void share_directory(void)
{
    need_root();
    OK(chmod(sb_bus_directory(), 01777));
}

Test(access, a_bus_is_private_whatever_the_umask)
{
    for (mode_t mask = 0; mask <= 0277; mask += 0277) {
        umask(mask);
        release(OWN());
        for (const char **suffix = (const char *[]){"", ".sock", ".lock", NULL}; *suffix;) {
            struct stat file;
            OK(stat(bus_file(*suffix++), &file));
            EQ(file.st_mode & 0777, 0600);
        }
        OK(snapbus_remove(NULL));
    }
}

static void be_kept_out(void)
{
    snapbus_reader *reader;
    snapbus_writer *writer;
    become(NOBODY, NOBODY);
    FAILS(snapbus_reader_open(NULL, NULL, &reader), EACCES, "Permission denied");
    FAILS(snapbus_writer_connect(NULL, NULL, &writer), EACCES, "Permission denied");
}

Test(access, a_second_user_cannot_read_a_default_bus)
{
    share_directory();
    DAEMON();
    join(start(be_kept_out));
}

static gid_t group = NOBODY;

static void only_read(void)
{
    snapbus_writer *writer;
    become(NOBODY, group);
    snapbus_reader *reader = READER(.flags = SNAPBUS_CHECK_OWNER, .owner = 0);
    snapbus_watch *watch = WATCH(reader, "k");
    FAILS(snapbus_writer_connect(NULL, NULL, &writer), EACCES, "may not write");
    FAILS(snapbus_writer_open(NULL, NULL, &writer), EPERM, "another user");
    FAILS(snapbus_remove(NULL), EPERM, "another user");
    CHECK(open(bus_file(""), O_RDWR | O_CLOEXEC) < 0);
    while (get(reader, "k") != 1)
        CHECK(snapbus_watch_wait(watch, PATIENCE_NS) > 0);
}

static void serve_reader(void (*body)(void))
{
    snapbus_writer *writer = CONNECT();
    snapbus_reader *reader = READER();
    put(writer, "k", 0);
    AWAIT(status_of(reader).watches == 0);
    pid_t child = start(body);
    AWAIT(status_of(reader).watches == 1);
    put(writer, "k", 1);
    join(child);
}

/* The mount fails in a chroot whose root is no mount point. */
static int enter_container(void)
{
    int r = unshare(CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC);
    if (r < 0)
        return r;
    return mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL);
}

static void read_from_a_container(void)
{
    const char *directory = sb_bus_directory();
    OK(enter_container());
    OK(mount(directory, directory, NULL, MS_BIND, NULL));
    OK(mount(NULL, directory, NULL, MS_BIND | MS_REMOUNT | MS_RDONLY, NULL));
    join(start(only_read));
}

Test(access, a_second_user_reads_and_watches_an_open_bus_and_cannot_write)
{
    share_directory();
    DAEMON("--mode", "0644");
    serve_reader(only_read);
}

static void try_container(void)
{
    _exit(enter_container() < 0);
}

Test(access, a_process_in_other_namespaces_reads_and_watches_on_a_read_only_mount)
{
    int status;
    share_directory();
    OK(waitpid(start(try_container), &status, 0));
    if (status)
        cr_skip_test("this needs CAP_SYS_ADMIN, for namespaces that keep both users");
    DAEMON("--mode", "0644");
    serve_reader(read_from_a_container);
}

static void write_as_a_member(void)
{
    become(NOBODY, WRITERS);
    put(CONNECT(), "from/member", 1);
}

Test(access, groups_open_a_bus_to_readers_and_to_producers)
{
    share_directory();
    pid_t daemon = DAEMON("--group", "60001");
    join(start(be_kept_out));
    group = READERS;
    serve_reader(only_read);
    stop_daemon(daemon);
    DAEMON("--writers-group", "60002");
    join(start(be_kept_out));
    join(start(write_as_a_member));
    EQ(get(READER(), "from/member"), 1);
}

static void share_with_a_foreign_group(void)
{
    snapbus_writer *writer;
    become(NOBODY, NOBODY);
    FAILS(snapbus_writer_open(NULL, OPTIONS(writer, SNAPBUS_SET_GROUP, .group = READERS), &writer),
          EPERM, "group 60001, which only its members");
}

Test(access, a_writer_outside_the_group_is_told_so)
{
    share_directory();
    join(start(share_with_a_foreign_group));
}

Test(access, files_of_another_user_are_never_used)
{
    share_directory();
    for (const char **suffix = (const char *[]){"", ".sock", ".lock", NULL}; *suffix; suffix++) {
        snapbus_writer *writer;
        snapbus_reader *reader;
        release(OWN());
        OK(chown(bus_file(*suffix), NOBODY, NOBODY));
        FAILS(snapbus_writer_open(NULL, NULL, &writer), EPERM, bus_file(*suffix));
        if (!**suffix)
            FAILS(snapbus_reader_open(NULL, OPTIONS(reader, SNAPBUS_CHECK_OWNER), &reader), EPERM,
                  "uid 65534");
        OK(unlink(bus_file(*suffix)));
    }
}

enum { STRANGER = 60003, VISITOR = 60004 };

static void plant_bus(void)
{
    become(STRANGER, STRANGER);
    snapbus_writer *writer = OWN(.mode = 0644);
    put(writer, "brakes", 1);
    release(writer);
}

static void be_refused_unless_the_owner_is_named(void)
{
    snapbus_reader *reader;
    snapbus_writer *writer;
    become(VISITOR, VISITOR);
    FAILS(snapbus_reader_open(NULL, NULL, &reader), EPERM, "SNAPBUS_OWNER=60003");
    FAILS(snapbus_writer_connect(NULL, NULL, &writer), EPERM, "SNAPBUS_OWNER=60003");
    EQ(get(READER(SNAPBUS_CHECK_OWNER, STRANGER), "brakes"), 1);
    OK(setenv("SNAPBUS_OWNER", "root", 1));
    FAILS(snapbus_reader_open(NULL, NULL, &reader), EPERM, "SNAPBUS_OWNER=60003");
    OK(setenv("SNAPBUS_OWNER", "no such user", 1));
    FAILS(snapbus_reader_open(NULL, NULL, &reader), EPERM, "no user's name");
    OK(setenv("SNAPBUS_OWNER", "60003", 1));
    EQ(get(READER(), "brakes"), 1);
    FAILS(snapbus_writer_connect(NULL, NULL, &writer), ENOTCONN, "no daemon");
}

Test(access, a_strangers_bus_in_a_shared_directory_is_refused_unless_its_owner_is_named)
{
    share_directory();
    snapbus_reader *waiting = READER(SNAPBUS_LAZY | SNAPBUS_FOLLOW);
    join(start(plant_bus));
    join(start(be_refused_unless_the_owner_is_named));
    struct snapbus_status status = {sizeof status};
    FAILS(snapbus_reader_status(waiting, &status), EPERM, "another user");
}

static void read_as_a_visitor(void)
{
    become(VISITOR, READERS);
    EQ(get(READER(), "brakes"), 1);
}

Test(access, a_bus_of_a_system_user_of_ones_group_or_in_a_private_directory_is_accepted)
{
    share_directory();
    join(start(plant_bus));
    OK(chown(bus_file(""), STRANGER, READERS));
    join(start(read_as_a_visitor));
    OK(chown(bus_file(""), 999, STRANGER));
    join(start(read_as_a_visitor));
    OK(chown(bus_file(""), STRANGER, STRANGER));
    OK(chmod(sb_bus_directory(), 0755));
    join(start(read_as_a_visitor));
}
