#include "support/suite.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>

enum { TEST_SECONDS = 600 };

static int descriptors;
static bool failed;

static void report(const char *message)
{
    if (gettid() != getpid())
        return;
    failed = true;
    cr_assert_fail("%s", message);
}

void suite_begin(void)
{
    make_scratch(getenv("SNAPBUS_TEST_ROOT"));
    failure_hook = report;
    descriptors = count_descriptors(getpid());
    alarm(TEST_SECONDS);
}

/* Criterion ignores an assertion that fails here, but not a process that exits. */
void suite_end(void)
{
    failure_hook = NULL;
    if (failed)
        return;
    release_all();
    stop_daemons();
    EQ(count_descriptors(getpid()), descriptors);
    remove_tree(scratch_file(""));
}

void need_root(void)
{
    if (geteuid() != 0)
        cr_skip_test("this needs root, to act as a second user");
}

int enter_namespaces(int flags)
{
    const char *files[][2] = {{"setgroups", "deny"},
                              {"uid_map", text("0 %u 1", geteuid())},
                              {"gid_map", text("0 %u 1", getegid())}};
    if (unshare(CLONE_NEWUSER | flags) < 0)
        return -1;
    for (size_t i = 0; i < SB_COUNT(files); i++) {
        int fd = open(text("/proc/self/%s", files[i][0]), O_WRONLY | O_CLOEXEC);
        ssize_t written = fd < 0 ? -1 : write(fd, files[i][1], strlen(files[i][1]));
        sb_close(&fd);
        if (written < 0)
            return -1;
    }
    if (flags & CLONE_NEWNS)
        return mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL);
    return 0;
}

void need_namespaces(int flags)
{
    int status;
    pid_t child = OK(fork());
    if (!child)
        _exit(enter_namespaces(flags) < 0);
    OK(waitpid(child, &status, 0));
    if (status)
        cr_skip_test("this needs namespaces, which this machine refuses");
}

void mount_tmpfs(const char *directory, const char *options)
{
    OK(enter_namespaces(CLONE_NEWNS));
    OK(mount("tmpfs", directory, "tmpfs", 0, options));
}

/* The tests' directories are in one, which goes even if they crash. With --fail-fast it can stay,
 * so a caller can say where to put it. */
int main(int argc, char **argv)
{
    const char *parent = getenv("SNAPBUS_TEST_ROOT");
    const char *root = make_scratch(parent ? parent : "/dev/shm");
    OK(chmod(root, 0711));
    OK(setenv("SNAPBUS_TEST_ROOT", root, 1));
    struct criterion_test_set *tests = criterion_initialize();
    bool passed = !criterion_handle_args(argc, argv, true) || criterion_run_all_tests(tests);
    criterion_finalize(tests);
    remove_tree(root);
    return !passed;
}
