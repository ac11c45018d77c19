import pytest
import snapbus


@pytest.fixture(autouse=True)
def private_bus(idle, monkeypatch):
    for name in ("SNAPBUS_DIR", "SNAPBUS_BUS"):
        monkeypatch.setenv(name, idle.env[name])


@pytest.fixture(params=["own", "connect"])
def writer(request, idle):
    if request.param == "connect":
        idle.serve()
    with getattr(snapbus, request.param)() as writer:
        yield writer


@pytest.fixture
def reader():
    with snapbus.Reader(lazy=True) as reader:
        yield reader
