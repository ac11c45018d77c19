#include "peers/transport.h"

static const struct transport *const peers[] = {
#ifdef WITH_CK
    &ck_transport,
#endif
#ifdef WITH_ICEORYX2
    &iceoryx2_transport,
#endif
#ifdef WITH_ICEORYX
    &iceoryx_transport,
#endif
#ifdef WITH_ZEROMQ
    &zeromq_transport,
#endif
#ifdef WITH_REDIS
    &redis_transport,
#endif
    &socket_transport,
};

struct entry *add_transport(struct entry model, const struct transport *transport)
{
    model.subject = transport->name;
    model.transport = transport;
    if ((model.mode & ~transport->modes) || (transport->largest && model.size > transport->largest))
        return NULL;
    if (!transport->prepare || transport->prepare(&model))
        return add_entry(model);
    return NULL;
}

struct entry *add_all(struct entry model)
{
    struct entry *floor = add_transport(model, &floor_transport);
    model.base = floor->base = floor;
    struct entry *ours = add_transport(model, &snapbus_transport);
    model.ours = ours;
    for (size_t i = 0; i < COUNT(peers); i++)
        add_transport(model, peers[i]);
    return ours;
}
