"""Writes go-jsonnet's answers down, so that `cargo test` needs no Go."""

import json
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from go_jsonnet import GoJsonnet
from program import Program, Value

# A longer row is hard to read when it fails.
MOST_BYTES = 700


def rows(go: GoJsonnet, programs: Iterator[Program]) -> Iterator[bytes]:
    seen = set()
    for program in programs:
        if program.source in seen:
            continue
        seen.add(program.source)
        answer = go.evaluate(program)
        # Go visits the fields of an object in random order, which must not decide an answer.
        if isinstance(answer, Value) and all(go.evaluate(program) == answer for _ in range(2)):
            row = {"jsonnet": program.source, "value": json.loads(answer.text)}
            # In ASCII, since some readers take U+2028 and U+0085 for the end of a line.
            line = json.dumps(row | ({"files": program.files} if program.files else {})).encode()
            if len(line) <= MOST_BYTES:
                yield line + b"\n"


def record(go: GoJsonnet, programs: Iterator[Program], count: int, path: Path) -> None:
    size = path.write_bytes(b"".join(islice(rows(go, programs), count)))
    print(f"wrote {count} answers, {size} bytes, to {path}")
