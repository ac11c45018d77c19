/* snapbus through snapbus.hpp and through the crate. */
#include "peers/typed.h"
#include "peers/transport.h"

#define TYPED_TRANSPORT(language)                                                                  \
    static void language##_sender(const struct entry *entry)                                       \
    {                                                                                              \
        language##_open_sender(entry->name);                                                       \
    }                                                                                              \
    static void language##_receiver(const struct entry *entry)                                     \
    {                                                                                              \
        language##_open_receiver(entry->name);                                                     \
    }                                                                                              \
    static void language##_read(uint64_t *value, uint64_t count, uint64_t number)                  \
    {                                                                                              \
        (void)value;                                                                               \
        if (!language##_read_many(count, number))                                                  \
            die("value %llu arrived damaged", (unsigned long long)number);                         \
    }                                                                                              \
    static const struct transport language##_transport = {"snapbus",                               \
                                                          LOOP,                                    \
                                                          .open_sender = language##_sender,        \
                                                          .open_receiver = language##_receiver,    \
                                                          .write_many = language##_write_many,     \
                                                          .read_many = language##_read}

/* NOLINTBEGIN(readability-non-const-parameter): other transports write to that buffer. */
#ifdef WITH_CPP
TYPED_TRANSPORT(cpp);
#endif
#ifdef WITH_RUST
TYPED_TRANSPORT(rust);
#endif
/* NOLINTEND(readability-non-const-parameter) */

void add_typed(struct entry model, const struct entry *ours)
{
    if (model.size != 64)
        return;
    model.base = ours;
#ifdef WITH_CPP
    model.variant = "from C++";
    add_transport(model, &cpp_transport);
#endif
#ifdef WITH_RUST
    model.variant = "from Rust";
    add_transport(model, &rust_transport);
#endif
}
