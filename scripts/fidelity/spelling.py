"""Literals that are built character by character: numbers, strings, text blocks and format strings."""

import json
from collections.abc import Callable
from random import Random

PLAIN = [*"aBz0 éß€😀", "e\u0301", "\u2028", "%", "$", "#", "//", "/*", "|||", "\t", "\n", "{"]
ESCAPES = [
    *[r"\"", r"\'", r"\\", r"\/", r"\b", r"\f", r"\n", r"\r", r"\t", r"\\n", r"\\u0041", r"\u0000", r"\u001f", r"\u0041"],
    *[r"\u007f", r"\u0085", r"\u00a0", r"\u00E9", r"\u2028", r"\ufeff", r"\uffff", r"\ud83d\ude00", r"\uDBFF\uDFFF"],
]
BAD_ESCAPES = [r"\ud800", r"\udc00", r"\ud800\u0041", r"\x41", r"\u12", r"\0", r"\a"]
LINES = ["text", "a: 1", "  in", "\ttab", "", "", " ", "end  ", "'\"\\n", "é😀", "# x", "/* x", "a ||| b", "|||", "%"]


def number(random: Random) -> str:
    def digits(first: str, most: int) -> str:
        rest = random.choices("00123456789", k=random.randrange(most))
        return random.choice(first) + "".join("_" * (random.random() < 0.06) + digit for digit in rest)

    text = "0" if random.random() < 0.25 else digits("123456789", random.choice([1, 3, 6, 22]))
    if random.random() < 0.5:
        text += "." + digits("0123456789", random.choice([1, 3, 20]))
    if random.random() < 0.4:
        exponent = random.choice(["0", "1", "2", "05", "7", "15", "17", "21", "22", "1_0", "100", "300", "320"])
        text += random.choice("eE") + random.choice(["", "+", "-", "-"]) + exponent
    return text


def quoted(random: Random) -> str:
    quote, other = random.sample("'\"", 2)
    pieces = PLAIN + ESCAPES + [other] + BAD_ESCAPES * (random.random() < 0.1)
    return quote + "".join(random.choices(pieces, k=random.randint(1, 5))) + quote


def verbatim(random: Random) -> str:
    quote, other = random.sample("'\"", 2)
    pieces = PLAIN + ["\\", r"\n", r"\u0041", quote * 2, other, other * 2] * 3
    return "@" + quote + "".join(random.choices(pieces, k=random.randint(0, 4))) + quote


def text_block(random: Random) -> str:
    indent = random.choice([" ", "  ", "    ", "\t", "\t\t", " \t", "\t "])
    lines = [random.choice(LINES[:2] * 4 + LINES), *random.choices(LINES, k=random.randrange(4))]
    body = "".join((indent + line if line or random.random() < 0.3 else "") + "\n" for line in lines)
    opening = random.choice(["|||", "|||-"]) + random.choice(["\n"] * 5 + [" \n", "\t\n", "\n\n", "\n\n\n"])
    return opening + body + random.choice(["", "", indent[:-1], "\t" if indent[0] == " " else "  "]) + "|||"


def format_operands(random: Random) -> tuple[str, str]:
    """A format string, and a template for values that suit it."""
    keyed = random.random() < 0.25
    text, values = "", []
    for key in random.sample(["a", "b c", "é", ""], random.choice([1, 1, 1, 2, 3])):
        code = random.choice("diuoxXeEfFgGcssdf%")
        flags = "".join(random.choices("#0- +", k=random.choice([0, 0, 1, 1, 2, 3])))
        width = random.choice(["", "", "", "1", "5", "12"] + ["*"] * (not keyed))
        precision = random.choice(["", "", "", "", ".", ".0", ".1", ".3", ".10", ".17"] + [".*"] * (not keyed))
        modifier = random.choice("hlL") * (random.random() < 0.05)
        text += random.choice(["", "", "x=", "é ", "%%"]) + "%" + f"({key})" * keyed + flags + width + precision
        text += modifier + code + random.choice(["", "|"])
        values += ["<size>"] * (width + precision).count("*")
        value = {"c": "<character>", "s": "<any>"}.get(code, random.choice(["<num>", "<real>", "<real>"]))
        if code != "%":
            values.append(f"'{key}'{random.choice([':', ':', '::'])} {value}" if keyed else value)
    joined = ", ".join(values)
    bare = len(values) == 1 and random.random() < 0.5
    return f"'{text}'", f"{{ {joined} }}" if keyed else joined if bare else f"[{joined}]"


def formatting(random: Random) -> str:
    form = random.choice(["{} % {}"] * 4 + ["std.format({}, {})", "std.mod({}, {})", "std.format(vals={1}, str={0})"])
    return form.format(*format_operands(random))


JSON_SCALARS = [
    *["0", "-0", "1.0", "-1.5e3", "1E-7", "0.1", "9007199254740993", "1e308", "123456789012345678901234567890", "null"],
    *["true", "false", '""', '"é"', r'"\u00e9\n\/"', r'"\ud83d\ude00"', r'"\ud800"', r'"\u0000"', "[]", "{ }"],
    *["01", "1e999"],
]
JSON_SHAPES = ["?", " ? ", "[?, ?]", '{"b": ?, "a": [?]}', '{"a":?,"a":?}', '\n{"é":\t{"": ?}}\n', "[?,]"]
YAML_SCALARS = [
    *["1", "-0", "+1", "1.50", ".5", "1e3", "1_000", "0x1F", "0o17", "017", "08", "0b11", "1:30", "9007199254740993"],
    *["null", "Null", "true", "True", "yes", "No", "on", "y", "2001-01-02", "2001-01-02T03:04:05Z", "text"],
    *["'it''s'", r'"a\n\u00e9\x41"', "'1'", "!!str 1", "!!int '1'", "!!float 1", "!!binary YQ==", "[]", "{}"],
    *["[1, a]", "{a: 1, b}", "|\n    a\n    b\n", "|-\n    a\n", "|+\n    a\n\n", ">\n    a\n    b\n"],
    *["~", "", "two words", "é", "a # c", "a#b", "=", "a\u2028b", ".inf"],
]
YAML_SHAPES = [
    *["?", "?\n", "k: ?", "k: ?\nj: ?\n", "- ?\n- ?", "k:\n  - ?\n  - j: ?", "k:\n- ?\n", "?: v", "k: ?\nk: ?", "# c\nk: ?"],
    *["---\nk: ?", "k: ?\n---\nj: ?\n", "---\n---\n?", "k: ?\n---\n", "k: ?\n...\n", "k: &x ?\nj: *x", "k: ?\r\nj: ?\r\n"],
    *["k: &x\n  a: ?\nj:\n  <<: *x\n  b: ?", "- ?\u2028- ?"],
]


def filled(shapes: list[str], scalars: list[str]) -> Callable[[Random], str]:
    """Spells a document as a string literal, with a scalar for each `?` of its shape."""

    def spell(random: Random) -> str:
        return json.dumps("".join(random.choice(scalars) if part == "?" else part for part in random.choice(shapes)))

    return spell


# Each gives a template, as those in grammar.py are.
SPELLERS: dict[str, Callable[[Random], str]] = {
    "number": number,
    "quoted": quoted,
    "verbatim": verbatim,
    "block": text_block,
    "format": formatting,
    "json": filled(JSON_SHAPES, JSON_SCALARS),
    "yaml": filled(YAML_SHAPES, YAML_SCALARS),
}
