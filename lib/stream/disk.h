/* Making a file's name as durable as its content. */
#pragma once

/* Waits until the directory that holds a file is on disk. */
int sb_sync_directory_of(const char *path);
