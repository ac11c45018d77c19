/* The verbs, each in the file or folder of its name. */
#pragma once

#include "support/command.h"

extern const struct verb put_verb, get_verb, del_verb, load_verb, dump_verb, watch_verb, log_verb,
    history_verb, type_verb, claims_verb, clients_verb, status_verb, top_verb, ls_verb, rm_verb,
    doctor_verb, record_verb, replay_verb, info_verb, export_verb, cut_verb, save_verb,
    restore_verb, bridge_verb, serve_verb;
