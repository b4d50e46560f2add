"""A Jsonnet program with the files that it imports, and what an interpreter makes of it."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Program:
    name: str
    topic: str
    source: str
    files: dict[str, str]

    def size(self) -> int:
        return len(self.source) + sum(map(len, self.files.values()))


@dataclass(frozen=True)
class Value:
    """JSON text in one spelling. Python's own values would not do, since there `True == 1`."""

    text: str


@dataclass(frozen=True)
class Refusal:
    message: str


@dataclass(frozen=True)
class Crash:
    message: str


Outcome = Value | Refusal | Crash


def write_batch(folder: Path, programs: Sequence[Program]) -> Path:
    """Gives a file whose value is the array of the programs' values. Each has its own file, so none can affect another."""
    for program in programs:
        for name, text in {f"{program.name}.jsonnet": program.source, **program.files}.items():
            (folder / name).write_bytes(text.encode())
    entry = folder / "batch.jsonnet"
    entry.write_text("[" + ", ".join(f"import '{program.name}.jsonnet'" for program in programs) + "]")
    return entry


def read_batch(output: str) -> list[Value]:
    def number(text: str) -> float:
        value = float(text)
        return int(value) if value.is_integer() and abs(value) <= 2**53 else value

    values = json.loads(output, parse_int=number, parse_float=number)
    return [Value(json.dumps(value, sort_keys=True, ensure_ascii=False)) for value in values]
