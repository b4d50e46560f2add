"""Splits source into tokens. Roughly will do, since go-jsonnet judges whatever is made of them."""

import re

TOKEN = re.compile(
    r"""
    \s+ | //[^\n]* | \#[^\n]* | /\*.*?\*/
    | \|\|\|-?[ \t]*\n.*?\n[ \t]*\|\|\|
    | @'(?:[^']|'')*' | @"(?:[^"]|"")*" | '(?:[^'\\]|\\.)*' | "(?:[^"\\]|\\.)*"
    | \d[\d_]*(?:\.[\d_]+)?(?:[eE][-+]?[\d_]+)? | \w+
    | \+?:{1,3} | [<>=!]= | << | >> | && | \|\| | .
    """,
    re.VERBOSE | re.DOTALL,
)


def tokens(source: str) -> list[str]:
    return TOKEN.findall(source)
