"""Evaluates seeded random Jsonnet with go-jsonnet and with kubemeld.

It fails if a program that Go evaluates gives anything else in kubemeld, or if any program crashes kubemeld.
Programs that only Go refuses are counted, since kubemeld accepts some on purpose. So are its refusals
of an argument of the wrong type, which Go at times does not look at.
"""

import argparse
import json
import sys
import tempfile
from contextlib import closing
from itertools import islice
from pathlib import Path

from comparison import Comparison
from generator import TOPICS, programs
from go_jsonnet import GoJsonnet
from kubemeld import Kubemeld
from library import NOT_CALLED, SIGNATURES
from program import Program, Value
from recording import record

RECORDED = Path(__file__).resolve().parents[2] / "testdata/go-jsonnet-generated.jsonl"


def check_coverage(go: GoJsonnet) -> None:
    """A newer go-jsonnet must not bring functions that go untried."""
    fields = go.evaluate(Program("std", "std", "std.objectFieldsAll(std)", {}))
    if not isinstance(fields, Value):
        sys.exit(f"go-jsonnet cannot list std: {fields.message}")
    if odd := set(json.loads(fields.text)) ^ ({signature.name for signature in SIGNATURES} | NOT_CALLED):
        sys.exit(f"library.py and go-jsonnet disagree on whether std has {', '.join(sorted(odd))}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/jsonnet-fidelity", description=__doc__)
    action = parser.add_mutually_exclusive_group(required=True)
    action.add_argument("--bin", type=Path, help="the kubemeld to compare")
    action.add_argument("--record", action="store_true", help=f"write Go's answers to testdata/{RECORDED.name}")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--count", type=int, default=4000, help="programs to compare, or answers to record")
    parser.add_argument("--topics", nargs="+", choices=TOPICS, default=list(TOPICS), metavar="TOPIC", help="of %(choices)s")
    parser.add_argument("--without", nargs="+", choices=TOPICS, default=[], metavar="TOPIC", help="topics to leave out")
    parser.add_argument("--show", type=int, default=20, help="kinds of difference to shrink and print")
    args = parser.parse_args()
    # kubemeld may refuse an argument of the wrong type, so Go's answer to one is no test.
    without = args.without + (["mistyped"] if args.record else [])
    topics = [topic for topic in TOPICS if topic in args.topics and topic not in without]
    if not topics:
        parser.error("no topic is left")
    if args.bin and not args.bin.is_file():
        parser.error(f"{args.bin} is not a file")
    with tempfile.TemporaryDirectory() as folder, closing(GoJsonnet(Path(folder))) as go:
        check_coverage(go)
        if args.record:
            return record(go, programs(args.seed, topics), args.count, RECORDED)
        comparison = Comparison(go, Kubemeld(args.bin, Path(folder)))
        comparison.run(islice(programs(args.seed, topics), args.count))
        comparison.report(args.show)
    sys.exit(bool(comparison.faults))


if __name__ == "__main__":
    main()
