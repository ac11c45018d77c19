#include "state/saving.h"

/* So that a small file is not written anew after every few saves. */
enum { SLACK_BYTES = 256 << 10 };

void saving_init(struct saving *saving, const char *path, const struct claims *claims,
                 const struct deletions *deletions, int event)
{
    *saving = (struct saving){
        .path = path, .claims = claims, .deletions = deletions, .file = SB_NO_STATE_FILE};
    worker_init(&saving->worker, event);
}

static uint64_t count_keys(const struct saving *saving)
{
    return sb_atomic_load(&sb_writer_region(saving->claims->writer)->header->slots, relaxed);
}

static int copy_keys(void *context)
{
    struct saving *saving = context;
    return state_copy_keys(&saving->state, saving->region);
}

static int install(void *context)
{
    struct saving *saving = context;
    return *saving->file.temporary ? sb_state_file_install(&saving->file) : 0;
}

static int write_keys(void *context)
{
    struct saving *saving = context;
    int r = state_save(&saving->state, &saving->file, saving->path);
    if (r < 0)
        return r;
    return saving->installs ? install(saving) : 0;
}

static void seal(void *context)
{
    const struct saving *saving = context;
    sb_saves_seal(&saving->file.saves);
}

static int close_file(void *context)
{
    struct saving *saving = context;
    if (saving->syncs_seal)
        fdatasync(saving->file.saves.fd);
    state_deinit(&saving->state);
    sb_state_file_close(&saving->file);
    return 0;
}

static void run(struct saving *saving, enum saving_step step, int (*job)(void *context))
{
    saving->step = step;
    worker_start(&saving->worker, (struct job){job, saving});
}

/* If the claims have changed while the thread copied, the loop copies what has changed since. */
static int add_what_the_loop_owns(struct saving *saving, bool has_keys)
{
    struct state *state = &saving->state;
    struct state_version now = state_version_now(saving->claims);
    int r = has_keys && now.claim_changes == saving->version.claim_changes ? 0 : copy_keys(saving);
    if (r < 0)
        return r;
    saving->version = (struct state_version){state->origin.generation, now.claim_changes};
    r = state_take_notes(state, saving->claims);
    if (r == 0 && !state_is_whole(state))
        r = deletions_export(saving->deletions, saving->deleted_to, state->origin.generation,
                             &state->notes);
    saving->deleted_to = state->origin.generation;
    return r;
}

static void start_writing(struct saving *saving, bool has_keys)
{
    int r = add_what_the_loop_owns(saving, has_keys);
    saving->step = WRITING;
    if (r < 0)
        worker_fail(&saving->worker, r);
    else
        worker_start(&saving->worker, (struct job){write_keys, saving, seal});
}

void saving_start(struct saving *saving)
{
    saving->version = state_version_now(saving->claims);
    saving->region = sb_writer_host(saving->claims->writer)->fd;
    if (saving->step == NO_FILE) {
        saving->deleted_to = saving->version.generation;
        saving->base_keys = count_keys(saving);
    }
    if (state_has_few_changes(&saving->state))
        start_writing(saving, false);
    else
        run(saving, COPYING, copy_keys);
}

void saving_install(struct saving *saving)
{
    run(saving, WRITING, install);
}

void saving_close(struct saving *saving)
{
    saving->installs = false;
    if (saving->step != NO_FILE)
        run(saving, CLOSING, close_file);
}

bool saving_go_on(struct saving *saving, int *result)
{
    if (!worker_take(&saving->worker, result))
        return false;
    if (saving->step == CLOSING) {
        saving->step = NO_FILE;
        return false;
    }
    if (saving->step == COPYING && *result == 0) {
        start_writing(saving, true);
        return false;
    }
    saving->step = RESTING;
    return true;
}

bool saving_has_outgrown(const struct saving *saving)
{
    double needed = (double)saving->file.base_size;
    if (count_keys(saving) < saving->base_keys)
        needed *= (double)count_keys(saving) / (double)saving->base_keys;
    return (double)saving->file.saves.offset > 2 * needed + SLACK_BYTES;
}
