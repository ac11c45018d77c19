/* What a producer may write: by the daemon's group of writers, and by the rules for keys.
 *
 * A rule's group takes the place of the daemon's for its keys, and binds the bus's owner and root
 * too. A delete or a claim needs the right to every key that its pattern could ever match.
 * Each refusal is logged.
 */
#pragma once

#include "producers/producer.h"

/* From the credentials of the client's socket. */
int rights_init(struct rights *rights, const struct producers *all, const struct sb_client *client);
void rights_deinit(struct rights *rights);

/* -EACCES unless there is some key that the client may write. `action` is for the message. */
int rights_check_any(const struct rights *rights, const struct producers *all, const char *action);

/* Also gives the number the slot that the rules want. -EACCES or -EPROTOTYPE. */
int rights_check_put(const struct producer *producer, struct numbered_slot *numbered);

/* For a put whose value had no size of the slot's type. */
void rights_explain_size(const struct producer *producer, const struct numbered_slot *numbered);

int rights_check_delete(const struct producer *producer, struct sb_pattern pattern);

/* A claim that `fences` its rivals ends all their claims, and so needs the right to those too. */
int rights_check_claim(const struct producer *producer, const char *pattern, bool fences);

/* For a producer that names the session of a holder, which may be NULL. If it may not have all its
 * claims, the holder's own process is fenced, and any other is refused. */
int rights_check_return(const struct producer *producer, struct holder *holder);

/* After the rules have changed: fences the holders that break them, and checks each slot again. */
void rights_follow_rules(struct producers *all);
