/* Real processes for tests. Each one dies with the process that started it. */
#pragma once

#include <signal.h>
#include <sys/wait.h>

#include "support/handles.h"

#define NOBODY 65534

/* Runs `body` in a child, which exits with 0 when that returns. */
pid_t start(void (*body)(void));

/* Waits for the child, and checks that it has exited with 0. */
void join(pid_t child);

/* Kills the child, and checks that it had not ended before. */
void crash(pid_t child);
void suspend(pid_t child);

/* Starts snapbusd with these flags, on the back end in $SNAPBUS_TEST_IO, and awaits its bus. */
#define DAEMON(...) await_writer(LAUNCH(__VA_ARGS__))
#define LAUNCH(...) launch_daemon((const char *[16]){"snapbusd", __VA_ARGS__})

/* Checks that it refuses to start, with these words in its log. */
#define DAEMON_FAILS(words, ...) await_refusal(LAUNCH(__VA_ARGS__), words)

extern void (*before_daemon)(void); /* runs in the daemon's process, if it is set */

/* For `before_daemon`: sets a variable of support/preload.c, and loads that. */
void mock(const char *variable, const char *value);

/* For `before_daemon`. That daemon's fsync() does not return while the disk is stalled. */
void mock_a_slow_disk(void);
void stall_disk(bool is_stalled);
bool is_disk_stalled(void); /* whether a sync waits for it */

/* Writes the daemon's configuration, and gives that file's path. */
const char *configure(const char *settings);

/* Has a daemon that was given that file read other settings. The second waits for its new region.
 */
void reload(pid_t daemon, const char *settings);
void resize_bus(pid_t daemon, const char *settings);

pid_t launch_daemon(const char **arguments);
pid_t await_writer(pid_t writer);
void await_refusal(pid_t daemon, const char *words);
void stop_daemon(pid_t daemon);

/* Stops every daemon that is still running, and checks that each ends cleanly. */
void stop_daemons(void);
bool daemon_has_logged(const char *words);

/* A directory for this process's buses and files, which becomes $SNAPBUS_DIR. */
const char *make_scratch(const char *parent);
void remove_tree(const char *path);
const char *scratch_file(const char *name);

/* Zeroed memory that children share. */
void *shared_memory(size_t size);

/* Makes a system call fail from now on, in this process and its children. */
void refuse_call(unsigned number, int error);
void become(uid_t user, gid_t group);
int count_descriptors(pid_t process);

/* A number from /proc/PID/status, such as "RssAnon:". */
int64_t process_figure(pid_t process, const char *name);
int64_t processor_time_ns(pid_t process);

/* The number of the system call in which a process sleeps. */
long present_call(pid_t process);
