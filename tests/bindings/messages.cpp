// Copies three messages from one folder of keys to another, with a longer name for their frame.
// `snapbus type` prints the definitions that this is built with.
#include <snapbus.hpp>

#if __has_include("emitted.hpp")
#include "emitted.hpp"

template <class T> static void relay(char **folders, const std::string &name)
{
    auto reader = snapbus::Reader::open().value();
    T message = reader.key<T>((folders[1] + name).c_str()).value().read().value();
    message.header.frame_id += "+";
    auto writer = snapbus::Writer::connect().value();
    writer.declare<T>((folders[2] + name).c_str()).value().publish(message).value();
    writer.flush().value();
}

int main(int, char **folders)
{
    relay<JointState>(folders, "/JointState");
    relay<Path>(folders, "/Path");
    relay<DiagnosticArray>(folders, "/DiagnosticArray");
}
#endif
