#include "control/listener.h"

#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "control/message.h"

#ifndef SO_PASSRIGHTS
#define SO_PASSRIGHTS 83
#endif

void sb_allow_descriptors(int socket, int allowed)
{
    setsockopt(socket, SOL_SOCKET, SO_PASSRIGHTS, &allowed, sizeof allowed);
}

int sb_listener_open(const struct sb_paths *paths, mode_t mode, gid_t group, ino_t *inode)
{
    char path[SB_PATH_MAX];
    int r = sb_path_check_owner_if_present(paths->socket);
    if (r < 0)
        return r;
    r = sb_paths_temporary(paths, path);
    if (r < 0)
        return r;
    int fd = sb_socket();
    if (fd < 0)
        return sb_fail_errno("cannot make a socket");
    sb_allow_descriptors(fd, false);

    /* Connecting takes write permission, so whoever may read the region gets that. */
    mode_t socket_mode = mode | (mode & 0044) >> 1;
    struct stat file;
    if (sb_socket_bind(fd, paths, path) < 0 || chown(path, (uid_t)-1, group) < 0 ||
        chmod(path, socket_mode) < 0 || listen(fd, SOMAXCONN) < 0 || lstat(path, &file) < 0 ||
        rename(path, paths->socket) < 0) {
        r = sb_fail_errno("cannot listen on %s", paths->socket);
        unlink(path);
        sb_private_fd_close(&fd);
        return r;
    }
    *inode = file.st_ino;
    return fd;
}
