/* Putting the writer's socket in its place in the file system. */
#pragma once

#include "base/paths.h"

/* Returns the listening socket, and gives the inode of its file. */
int sb_listener_open(const struct sb_paths *paths, mode_t mode, gid_t group, ino_t *inode);

/* Closing a descriptor that a stranger sent can block. Linux 6.16 and later can refuse them. */
void sb_allow_descriptors(int socket, int allowed);
