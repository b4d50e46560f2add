"""Compares values that a chart makes up, such as passwords, certificates and their checksums."""

import re
from typing import Any

LINE = re.compile(r"-----BEGIN .*?-----END [^\n]*\n?|[^\n]+\n?|\n", re.DOTALL)


def lines_of(value: Any) -> list[str]:
    """The lines of a value. A whole PEM block counts as one."""
    return LINE.findall(str(value))


def shape_of(line: str) -> str | int:
    """What two random lines have in common: the type of a PEM block, or else their length."""
    return line.partition("\n")[0] if line.startswith("-----BEGIN ") else len(line)


def have_same_shape(one: Any, other: Any) -> bool:
    if type(one) is not type(other):
        return False
    return list(map(shape_of, lines_of(one))) == list(map(shape_of, lines_of(other)))


def differ_only_by_chance(helm: Any, helm_again: Any, kubemeld: Any) -> bool:
    """Whether kubemeld's value has the shape of Helm's, and differs only in lines in which two runs of Helm differ."""
    if not have_same_shape(helm, kubemeld) or len(lines_of(helm)) != len(lines_of(helm_again)):
        return False
    lines = zip(lines_of(helm), lines_of(helm_again), lines_of(kubemeld))
    return all(first == ours or first != second for first, second, ours in lines)


def changed_lines(old: Any, new: Any) -> list[int]:
    """The numbers of the lines that the old value lacks."""
    old_lines = set(lines_of(old))
    return [number for number, line in enumerate(lines_of(new), 1) if line not in old_lines]
