// Closes one producer whose commit is applied and one whose commit is refused.
#include "check.hpp"

using namespace snapbus;

static void check_finished(Writer writer, Slot<std::uint8_t> &slot)
{
    CHECK(slot.publish(8).error().code == EBADF);
    CHECK(slot.is_watched().error().code == EBADF);
    CHECK(writer.frame().put(slot, 8).commit().error().code == EBADF);
    CHECK(writer.declare<int>("more").error().code == EBADF);
    CHECK(writer.flush().error().code == EBADF);
    CHECK(writer.finish().error().code == EBADF);
}

static Result<> publish_and_finish(const char *key, std::uint64_t *lost)
{
    auto writer = Writer::connect().value();
    auto slot = writer.declare<std::uint8_t>(key).value();
    CHECK(slot.publish(7));
    Result<> outcome = writer.finish(0, lost);
    check_finished(writer, slot);
    return outcome;
}

int main()
{
    auto holder = Writer::connect().value();
    Frame claim = holder.frame().claim("taken");
    CHECK(holder.finish().error().code == EBUSY);
    CHECK(claim.commit());
    std::uint64_t lost = 0;
    CHECK(publish_and_finish("free", &lost));
    Error refusal = publish_and_finish("taken", &lost).error();
    std::printf("error %d, lost %d\n", refusal.code, static_cast<int>(lost));
}
