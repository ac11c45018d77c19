"""CSV into a recording."""

import pytest
import snapbus
from ros import SNAPBUS

CLEAN = "Time (ms),Gyroscope X (deg/s),Count,Mode\n1.5,0.25,9007199254740993,idle\n3,-2,4,on\n"
ROWS = [[0.25, 9007199254740993, "idle"], [-2, 4, "on"]]


def run(bus, folder, data, *flags, status=0):
    (folder / "a.csv").write_bytes(data if isinstance(data, bytes) else data.encode())
    files = folder / "a.csv", folder / "a.rec"
    flags = "--key", "imu", "--time", "time (ms)", *flags
    return bus.execute(*SNAPBUS, "import", *files, *flags, status=status).stderr.decode()


@pytest.mark.parametrize(
    "text, flags",
    [
        (CLEAN, []),
        ("\ufeff" + CLEAN.replace("\n", "\r\n") + ",,,\r\n\r\n", []),
        (CLEAN.replace(",", "\t"), []),
        (CLEAN.replace(",", ";").replace(".", ","), ["--decimal", ","]),
        ("\n".join(CLEAN.splitlines()[row] for row in (0, 2, 1)), []),
    ],
)
def test_a_table_as_people_save_it(idle, tmp_path, text, flags):
    run(idle, tmp_path, text, *flags)
    series = snapbus.Recording(tmp_path / "a.rec")["imu"]
    assert series.types == ("{gyroscope_x_deg_s:f64,count:i64,mode:text}",)
    assert [[*value.values()] for value in series.values] == ROWS
    assert series.times_ns.tolist() == [1_500_000, 3_000_000]


@pytest.mark.parametrize(
    "data, cause",
    [
        ("", "is empty"),
        (CLEAN.splitlines()[0], "no values"),
        (CLEAN[:-6], "row 3 is too short"),
        (CLEAN.replace("0.25", '"0,25"'), "row 2 has '0,25' for gyroscope_x_deg_s"),
        (CLEAN.replace("1.5", "01/02/2024"), "row 2 has the time '01/02/2024'"),
        (CLEAN.replace(",4,", ",,"), "would be rounded"),
        (CLEAN.replace("Time", "When"), "no heading time_ms"),
        (CLEAN.replace("Count", "mode"), "two headings"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
    ],
)
def test_what_is_unclear_is_named_and_leaves_nothing(idle, tmp_path, data, cause):
    assert cause in run(idle, tmp_path, data, status=1)
    assert [path.name for path in tmp_path.iterdir()] == ["a.csv"]
