"""Cuts a program down for as long as it still shows its fault."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace

from program import Program
from tokens import tokens

ATTEMPTS = 600

# Cutting could take away what blurs these, and leave a difference that is allowed.
BLURRED = re.compile(r"\b(a?sin|a?cos|a?tan|atan2|exp|log|log2|log10|hypot|pow|max|min)\b")


def spans(parts: list[str]) -> Iterator[tuple[int, int]]:
    """Every run of tokens whose brackets balance."""
    for start in range(len(parts)):
        depth = 0
        for end in range(start, len(parts)):
            depth += (parts[end] in ("(", "[", "{")) - (parts[end] in (")", "]", "}"))
            if depth < 0 or parts[start].isspace():
                break
            if depth == 0 and not parts[end].isspace():
                yield start, end + 1


def shorter(source: str) -> list[str]:
    parts = tokens(source)
    found = set()
    for start, end in spans(parts):
        before, run, after = "".join(parts[:start]), "".join(parts[start:end]), "".join(parts[end:])
        found |= {run, before + after.lstrip(" ")}
        if before.rstrip()[-1:] in "([,:=" and after.lstrip()[:1] in ")],;}":
            found |= {before + stub + after for stub in ("1", "''", "[]", "{}")}
        if parts[start] in ("(", "[") and parts[end - 1] in (")", "]"):
            found.add(before + run[1:-1] + after)
    return sorted((text for text in found if len(text) < len(source)), key=lambda text: (len(text), text))


def shrunk(program: Program, still_faulty: Callable[[Program], bool]) -> Program:
    if BLURRED.search(program.source):
        return program
    tried: set[str] = set()
    pending = iter(shorter(program.source))
    while len(tried) < ATTEMPTS and (source := next(pending, None)) is not None:
        if source not in tried:
            tried.add(source)
            if still_faulty(candidate := replace(program, source=source)):
                program, pending = candidate, iter(shorter(source))
    texts = [program.source, *program.files.values()]
    return replace(program, files={name: text for name, text in program.files.items() if any(name in t for t in texts)})
