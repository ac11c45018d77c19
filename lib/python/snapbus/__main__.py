"""python -m snapbus mcap IN OUT"""

import argparse
import sys
from pathlib import Path

from ._mcap import Converter
from ._output import output_from


def _say(message: object) -> None:
    text = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(message))
    print(f"snapbus: {text}", file=sys.stderr)


def _write_mcap(source: str, target: Path, force: bool) -> None:
    with output_from(source, target, force) as output:
        converter = Converter(output)
        deletes, cut, gaps = converter.convert(source)
    if cut:
        _say(f"warning: {cut}; it is good up to the cut")
    if gaps:
        _say(f"warning: the recording has {len(gaps)} gaps, which MCAP cannot show")
    _say(f"wrote {converter.messages} messages; left out {deletes} deletes, which MCAP lacks")


def main() -> int:
    parser = argparse.ArgumentParser("python -m snapbus", allow_abbrev=False)
    verbs = parser.add_subparsers(required=True, metavar="VERB")
    mcap = verbs.add_parser("mcap", help="convert a recording to MCAP", allow_abbrev=False)
    mcap.add_argument("source", metavar="IN", help="a recording")
    mcap.add_argument("target", metavar="OUT", type=Path, help="the MCAP file to write")
    mcap.add_argument("--force", action="store_true", help="overwrite that file")
    arguments = parser.parse_args()
    try:
        _write_mcap(arguments.source, arguments.target, arguments.force)
    except ModuleNotFoundError as error:
        _say(f"{error}: install the extra snapbus[mcap]")
    except MemoryError:
        _say(f"there is not enough memory to convert {arguments.source}")
    except (OSError, ValueError, ImportError) as error:
        _say(error)
    else:
        return 0
    return 1


if __name__ == "__main__":
    sys.exit(main())
