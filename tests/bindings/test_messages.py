"""Three messages of ROS 2 pass among C, C++, Rust and Python, with equal bytes."""

import itertools
import sys

from building import HERE, LINK, STRICT, cpp, rust

HEADER = "std_msgs/msg/Header{stamp:builtin_interfaces/msg/Time{sec:i32,nanosec:u32},frame_id:text}"
POSE = (
    "geometry_msgs/msg/Pose{position:geometry_msgs/msg/Point{x:f64,y:f64,z:f64},"
    "orientation:geometry_msgs/msg/Quaternion{x:f64,y:f64,z:f64,w:f64}}"
)
STATUS = (
    "diagnostic_msgs/msg/DiagnosticStatus{level:u8,name:text,message:text,hardware_id:text,"
    "values:diagnostic_msgs/msg/KeyValue{key:text,value:text}[]}"
)
TYPES = {
    "JointState": f"sensor_msgs/msg/JointState{{header:{HEADER},name:text[],position:f64[],"
    "velocity:f64[],effort:f64[]}",
    "Path": f"nav_msgs/msg/Path{{header:{HEADER},"
    f"poses:geometry_msgs/msg/PoseStamped{{header:{HEADER},pose:{POSE}}}[]}}",
    "DiagnosticArray": f"diagnostic_msgs/msg/DiagnosticArray{{header:{HEADER},status:{STATUS}[]}}",
}


def header(frame):
    return {"stamp": {"sec": -5, "nanosec": 999}, "frame_id": frame}


def status(name, count):
    values = [{"key": "k" * i, "value": f"{i}°"} for i in range(count)]
    return {"level": count, "name": name, "message": "", "hardware_id": "hw", "values": values}


POSED = {"position": dict(x=1, y=2, z=3), "orientation": dict(x=0, y=0, z=0.5, w=-1)}
VALUES = {
    "JointState": {
        "header": header("base"),
        "name": ["hip", "", "größe"],
        "position": [0.5, -1, 2],
        "velocity": [],
        "effort": [9],
    },
    "Path": {
        "header": header(""),
        "poses": [{"header": header("m" * i), "pose": POSED} for i in range(4)],
    },
    "DiagnosticArray": {"header": header("x"), "status": [status("a", 3), status("", 0)]},
}


def definitions(bus, language):
    return "".join(
        bus.run("type", type_, "--emit", language, "--name", name) for name, type_ in TYPES.items()
    )


def test_messages_pass_between_each_pair_of_languages(bus, tmp_path):
    """Each program builds the values again, with a longer name for the frame."""
    (tmp_path / "emitted.h").write_text(definitions(bus, "c"))
    (tmp_path / "emitted.hpp").write_text(definitions(bus, "c++"))
    bus.execute("cc", *STRICT, f"-I{tmp_path}", HERE / "messages.c", *LINK, "-o", tmp_path / "c")
    derived = definitions(bus, "rust").replace("derive(", "derive(snapbus::Value, ")
    derived = derived.replace("// #[snapbus", "#[snapbus")
    programs = [
        [tmp_path / "c"],
        [cpp(bus, HERE / "messages.cpp", tmp_path / "cpp", f"-I{tmp_path}")],
        [rust(bus, tmp_path, "messages", (HERE / "messages.rs").read_text() + derived)],
        [sys.executable, HERE / "messages.py"],
    ]

    def load(folder):
        bus.load(*({"key": f"{folder}/{k}", "type": TYPES[k], "value": VALUES[k]} for k in TYPES))

    def raw(key):
        return bus.execute("snapbus", "get", key, "--raw").stdout

    load(0)
    for step, program in enumerate(itertools.chain(*itertools.permutations(programs, 2))):
        bus.execute(*program, step, step + 1)
        for value in VALUES.values():
            value["header"]["frame_id"] += "+"
        load("expected")
        for name in TYPES:
            assert raw(f"{step + 1}/{name}") == raw(f"expected/{name}"), program
