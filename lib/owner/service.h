/* The thread that serves an owner's socket, and whose life shows readers that the owner lives. */
#pragma once

#include "owner/host.h"

struct sb_service_thread;

/* Returns once readers can see the owner. */
int sb_service_start(struct sb_host *host, struct sb_service_thread **service);

/* Ends the thread and frees `service`. A forked child has no such thread: `owned` is false. */
void sb_service_stop(struct sb_service_thread *service, bool owned);
