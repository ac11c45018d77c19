"""Bags into recordings, and recordings into MCAP."""

import json
import signal

import numpy
import pytest
import snapbus
from mcap.writer import CompressionType, Writer
from ros import SNAPBUS, messages_of, topics_of
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

from harness import FLIGHT, until
from recordings import info, record, start_recording

BAGS = {"turtlebot": 40, "rosbag2-talker": 10, "rosbag2-arrays": 1}  # with a speed for each


def shared(name):
    path = FLIGHT.with_name(name)
    if not path.exists():
        pytest.skip(f"{path} is absent")
    return path


def fails(bus, *arguments):
    return bus.execute(*SNAPBUS, *arguments, status=1).stderr.decode()


@pytest.mark.parametrize("name", BAGS)
def test_a_bag_comes_back_through_a_replay_and_a_recorder(bus, tmp_path, name):
    bag, first, second = shared(f"{name}.mcap"), tmp_path / "first.rec", tmp_path / "second.rec"
    bus.execute(*SNAPBUS, "import", bag, first)
    recorder = start_recording(bus, second)
    bus.run("replay", first, "--speed", BAGS[name])
    assert recorder.stop() == 0
    bus.execute(*SNAPBUS, "mcap", second, tmp_path / "again.mcap")
    # As text, so that NaN equals itself.
    again, original = topics_of(tmp_path / "again.mcap"), topics_of(bag)
    assert again.keys() == original.keys()
    for topic, messages in original.items():
        assert [*map(json.dumps, again[topic])] == [*map(json.dumps, messages)]


def write_bag(path, form):
    store = get_typestore(Stores.ROS1_NOETIC if form == "ros1" else Stores.ROS2_JAZZY)
    serialize = store.serialize_ros1 if form == "ros1" else store.serialize_cdr
    name = "std_msgs/msg/ByteMultiArray"
    layout = store.types["std_msgs/msg/MultiArrayLayout"]([], 3)
    with rosbag1.Writer(path) if form == "ros1" else rosbag2.Writer(path, version=9) as bag:
        connection = bag.add_connection("/a/b", name, typestore=store)
        for number in 1, 2:
            message = store.types[name](layout, numpy.array([number, 7], "u1"))
            bag.write(connection, 1_700_000_000 * 10**9 + number, serialize(message, name))
    return next(path.glob("*.db3")) if form == "db3" else path


@pytest.mark.parametrize("form", ["ros1", "folder", "db3"])
def test_each_form_of_bag_keeps_its_times(idle, tmp_path, form):
    bag = write_bag(tmp_path / ("a.bag" if form == "ros1" else "a"), form)
    idle.execute(*SNAPBUS, "import", bag, tmp_path / "a.rec")
    series = snapbus.Recording(tmp_path / "a.rec")["a/b"]
    assert series.types[0].startswith("std_msgs/msg/ByteMultiArray{")
    assert (series.times_ns - 1_700_000_000 * 10**9).tolist() == [1, 2]
    assert [row.tolist() for row in series.to_pandas()["data"]] == [[1, 7], [2, 7]]
    assert info(idle, tmp_path / "a.rec")["count"] == 2


def write_mcap(path, count):
    with path.open("wb") as file:
        writer = Writer(file, compression=CompressionType.NONE)
        writer.start("ros2")
        schema = writer.register_schema("odd/msg/Wide", "ros2msg", b"wstring text\n")
        channel = writer.register_channel("/odd", "cdr", schema, {"offered_qos_profiles": ""})
        for number in range(count):
            writer.add_message(channel, number + 1, b"\0\1\0\0payload", number + 1)
        writer.finish()
    return path


def test_a_topic_that_cannot_be_typed_is_kept_as_bytes(idle, tmp_path):
    done = idle.execute(*SNAPBUS, "import", write_mcap(tmp_path / "a.mcap", 2), tmp_path / "a.rec")
    assert b"/odd is kept as bytes" in done.stderr
    assert snapbus.Recording(tmp_path / "a.rec")["odd"].values.tolist() == [b"\0\1\0\0payload"] * 2


@pytest.mark.parametrize(
    "spoil, cause",
    [
        (lambda data: b"", "is empty"),
        (lambda data: data[: len(data) // 2], "cut short"),
        (lambda data: data.replace(b"payload", b"paylead", 1), "crc"),
        (lambda data: b"a,b\n1,2\n", "no bag"),
    ],
)
def test_a_bad_bag_is_named_and_leaves_nothing(idle, tmp_path, spoil, cause):
    bag = write_mcap(tmp_path / "a.mcap", 50)
    bag.write_bytes(spoil(bag.read_bytes()))
    assert cause in fails(idle, "import", bag, tmp_path / "a.rec")
    assert [*tmp_path.iterdir()] == [bag]


def test_a_cut_recording_gives_no_mcap_until_it_is_made_whole(bus, tmp_path):
    path = tmp_path / "a.rec"
    record(bus, path, [{"key": "k", "value": 1}])
    path.write_bytes(path.read_bytes()[:-9])
    assert "'snapbus cut'" in fails(bus, "mcap", path, tmp_path / "a.mcap")
    assert [*tmp_path.iterdir()] == [path]
    bus.run("cut", path, tmp_path / "whole.rec")
    assert len(messages_of(bus, tmp_path / "whole.rec")) == 1


def test_each_kind_of_value_becomes_a_message(bus, tmp_path):
    cases = [
        ("f32", 1.5, "std_msgs/msg/Float32", {"data": 1.5}),
        ("u8(off,on)", "on", "std_msgs/msg/UInt8", {"data": 1}),
        ("json", [{"a": 1}], "std_msgs/msg/String", {"data": '[{"a":1}]'}),
        ("bytes", "AP8=", "snapbus/msg/K3", {"data": [0, 255]}),
        ("i8[][2]", [[1, 2], [3, 4]], "snapbus/msg/K4", {"data": [1, 2, 3, 4]}),
        ("u8[][]", [[1], []], "snapbus/msg/K5", {"data": [{"data": [1]}, {"data": []}]}),
        (
            "robot/Arm{jointName:char[2][4],_on:bool[],p:{x:f64}[2][1]}",
            {"jointName": ["a", "bcde"], "_on": [True], "p": [[{"x": 1}], [{"x": 2}]]},
            "robot/msg/Arm",
            {"joint_name": ["a", "bcde"], "on": [True], "p": [{"x": 1}, {"x": 2}]},
        ),
        ("robot/Arm{other:u8}", {"other": 1}, "robot/msg/Arm2", {"other": 1}),
    ]
    lines = [{"key": f"k{i}", "type": one[0], "value": one[1]} for i, one in enumerate(cases)]
    record(bus, tmp_path / "a.rec", lines)
    bus.execute(*SNAPBUS, "mcap", tmp_path / "a.rec", tmp_path / "a.mcap")
    assert topics_of(tmp_path / "a.mcap") == {f"/k{i}": [one[2:]] for i, one in enumerate(cases)}


def test_pixels_become_an_image_and_cut_text_is_well_formed(bus, tmp_path):
    pixels = numpy.arange(24, dtype="u1").reshape(2, 4, 3)
    recorder = start_recording(bus, tmp_path / "a.rec")
    with snapbus.connect() as writer:
        writer["camera"] = pixels
        writer.declare("motor", "{name:char[4]}")
        writer["motor"] = {"name": "abcä".encode()[:4]}
        writer["motor"] = {"name": b"ok\0\xaa"}
    recorder.stop()
    image, *motors = (value for *_, value in messages_of(bus, tmp_path / "a.rec"))
    assert [image[name] for name in ("height", "width", "step", "encoding")] == [2, 4, 12, "rgb8"]
    assert image["data"] == [*range(24)]
    assert motors == [{"name": "abc\\xc3"}, {"name": "ok"}]


def test_patterns_and_times_choose_the_messages(idle, tmp_path):
    (tmp_path / "a.csv").write_text("t,n\n" + "".join(f"{100 + n},{n}\n" for n in range(10)))
    path = tmp_path / "a.rec"
    idle.execute(*SNAPBUS, "import", tmp_path / "a.csv", path, "--key", "a/k", "--time", "t")

    def chosen(*flags):
        return [value["n"] for *_, value in messages_of(idle, path, *flags)]

    assert chosen("/a/*", "--from", "2s", "--to", "-5s") == [2, 3, 4]
    assert chosen("--from", "1970-01-01T00:01:48Z") == [8, 9]
    assert "no value of those keys" in fails(idle, "mcap", path, tmp_path / "b.mcap", "other")


def test_gaps_are_reported(idle, tmp_path):
    bus = idle.serve("--log-size", "16K")
    record(bus, tmp_path / "a.rec", [{"key": "k", "value": n} for n in range(2000)], status=1)
    done = bus.execute(*SNAPBUS, "mcap", tmp_path / "a.rec", tmp_path / "a.mcap")
    assert b"changes are missing" in done.stderr


def test_a_conversion_that_is_stopped_leaves_nothing(idle, tmp_path):
    idle.execute(*SNAPBUS, "import", shared("turtlebot.mcap"), tmp_path / "a.rec")
    folder = tmp_path / "out"
    folder.mkdir()
    converter = idle.start(*SNAPBUS, "mcap", tmp_path / "a.rec", folder / "a.mcap")
    until(lambda: [*folder.glob("*/*")])
    assert converter.stop() == 128 + signal.SIGTERM
    assert not [*folder.iterdir()]


def test_the_c_program_says_where_the_verbs_are(idle):
    for verb in "import", "mcap", "foxglove":
        assert f"python -m snapbus {verb}" in idle.fails(2, verb)
