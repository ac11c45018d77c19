"""python -m snapbus import|mcap|foxglove"""

import argparse
import asyncio
import re
import signal
import sys
from collections.abc import Iterator
from pathlib import Path

from . import _csv
from ._console import say
from ._importing import Put, write_recording
from ._output import output_from, staged
from ._span import UNITS_NS, span_of

_BAGS = (".mcap", ".db3", ".bag")


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def _read(source: Path, given: argparse.Namespace) -> Iterator[Put]:
    if source.is_file() and not source.stat().st_size:
        raise ValueError(f"{source} is empty")
    if source.is_dir() or source.suffix in _BAGS:
        if given.key or given.time:
            raise ValueError("--key and --time are for CSV, and a bag has its own")
        from ._ros.bags import read_bag

        return read_bag(source)
    if not given.key or not given.time:
        raise ValueError(
            f"a bag is a folder or ends in {', '.join(_BAGS)}; CSV needs --key and --time"
        )
    options = given.key, given.time, given.time_unit, given.decimal, given.text
    return _csv.read_csv(source, _csv.Options(*options))


def _import(given: argparse.Namespace) -> None:
    puts = _read(Path(given.source), given)
    with staged(given.source, given.target, given.force) as path:
        count, keys = write_recording(path, puts)
        if not count:
            raise ValueError(f"{given.source} has no messages")
    say(f"wrote {_counted(count, 'value')} of {_counted(keys, 'key')}")


def _mcap(given: argparse.Namespace) -> None:
    from ._ros.mcap import Converter

    span = span_of(given.source, given.start, given.end)
    with output_from(given.source, given.target, given.force) as output:
        count = Converter(output, given.patterns, span).convert(given.source)
    say(f"wrote {_counted(count, 'message')}")


def _foxglove(given: argparse.Namespace) -> None:
    from ._ros.foxglove import Server

    async def run() -> None:
        serving = asyncio.create_task(
            Server(given.allow_origin).run(given.bus, given.patterns, given.port)
        )
        for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
            asyncio.get_running_loop().add_signal_handler(number, serving.cancel)
        await asyncio.wait([serving])
        if not serving.cancelled():
            serving.result()

    asyncio.run(run())


def _port(text: str) -> int:
    if not text.isdecimal() or int(text) > 0xFFFF:
        raise argparse.ArgumentTypeError("a port is a number up to 65535")
    return int(text)


def _add_files(verb: argparse.ArgumentParser, source: str, target: str) -> None:
    verb.add_argument("source", metavar="IN", help=source)
    verb.add_argument("target", metavar="OUT", type=Path, help=target)
    verb.add_argument("--force", action="store_true", help="overwrite OUT")


def _add_import(verb: argparse.ArgumentParser) -> None:
    _add_files(verb, "a bag of ROS 2 (a folder, .mcap or .db3) or ROS 1, or CSV", "the recording")
    table = verb.add_argument_group("for CSV")
    table.add_argument("--key", help="whose record gets a field for each column")
    table.add_argument("--time", metavar="COLUMN", help="the heading of the times")
    table.add_argument("--time-unit", choices=UNITS_NS, help="default: that in the heading, or s")
    table.add_argument("--decimal", choices=".,", default=".", metavar="MARK", help="'.' or ','")
    table.add_argument("--text", action="append", default=[], metavar="COLUMN", help="keep as text")
    verb.set_defaults(run=_import)


def _add_mcap(verb: argparse.ArgumentParser) -> None:
    _add_files(verb, "a recording", "the MCAP file")
    verb.add_argument("patterns", nargs="*", metavar="PATTERN", help="a key, or a prefix and *")
    times = "90s after its start, -10s before its end, or a date"
    verb.add_argument("--from", dest="start", metavar="TIME", help=times)
    verb.add_argument("--to", dest="end", metavar="TIME", help="the same")
    verb.set_defaults(run=_mcap)


def _add_foxglove(verb: argparse.ArgumentParser) -> None:
    verb.add_argument("patterns", nargs="*", metavar="PATTERN", help="a key, or a prefix and *")
    verb.add_argument("--bus", action="append", default=[], help="repeat it for several")
    verb.add_argument("--port", type=_port, default=8765, help="on loopback; default: 8765")
    origin = "let the web pages of this site read the bus too"
    verb.add_argument("--allow-origin", action="append", default=[], metavar="URL", help=origin)
    verb.set_defaults(run=_foxglove)


def _parse(words: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m snapbus", allow_abbrev=False)
    verbs = parser.add_subparsers(required=True, metavar="VERB")
    for name, add, summary in [
        ("import", _add_import, "make a recording from a bag or from CSV"),
        ("mcap", _add_mcap, "convert a recording to MCAP, with messages of ROS 2"),
        ("foxglove", _add_foxglove, "serve buses live to Foxglove"),
    ]:
        add(verbs.add_parser(name, help=summary, description=summary, allow_abbrev=False))
    # argparse would take -10s for an option.
    joined = re.sub(r"(\0--(?:from|to))\0-", r"\1=-", "\0".join(words))
    return parser.parse_args(joined.split("\0") if words else [])


def main() -> int:
    given = _parse(sys.argv[1:])
    # So that a file which is half written is removed.
    for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda number, _: sys.exit(128 + number))
    try:
        given.run(given)
    except ModuleNotFoundError as error:
        say(f"{error}: install this package with its extra, as snapbus[ros]")
    except MemoryError:
        say("there is not enough memory")
    except OSError as error:
        say(": ".join(str(part) for part in (error.filename, error.strerror or error) if part))
    except (ValueError, ImportError) as error:
        say(error)
    else:
        return 0
    return 1


if __name__ == "__main__":
    sys.exit(main())
