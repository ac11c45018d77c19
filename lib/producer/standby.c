#include "producer/standby.h"

/* The release store of the next head orders this. */
static void tell_daemon(struct sb_session *session, int64_t since_ns)
{
    session->standby_since_ns = since_ns;
    if (session->channel.ring)
        sb_atomic_store(&session->channel.ring->standby_since_ns, (uint64_t)since_ns, relaxed);
}

void sb_standby_begin(struct sb_session *session)
{
    tell_daemon(session, sb_commit_clock_now(&session->clock));
}

/* The daemon makes no progress meanwhile, so the session's own timeout gives way to this one. */
int sb_standby_wait(struct sb_session *session, int64_t timeout_ns)
{
    struct snapbus_connect_options own_options = session->options;
    session->options.flags &= ~(uint32_t)SNAPBUS_NONBLOCK;
    int64_t deadline_ns = sb_deadline_ns(sb_now_ns(), timeout_ns);
    int r = -ETIMEDOUT;
    for (int64_t now_ns = sb_now_ns(); now_ns < deadline_ns; now_ns = sb_now_ns()) {
        session->options.timeout_ns = deadline_ns - now_ns;
        r = sb_session_settle(session);
        bool may_reconnect = !(session->options.flags & SNAPBUS_NO_RECONNECT);
        if (r != -ETIMEDOUT && !(r == -ENOTCONN && may_reconnect))
            break;
    }
    session->options = own_options;
    return r;
}

void sb_standby_end(struct sb_session *session)
{
    if (!session->standby_since_ns)
        return;
    tell_daemon(session, 0);
    if (session->channel.ring)
        sb_channel_push(&session->channel);
}
