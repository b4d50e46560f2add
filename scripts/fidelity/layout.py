"""Spells the same tokens with other spaces and comments between them."""

from random import Random

from tokens import tokens

FILLERS = [
    *[" ", "\n", "\t", "\n\n  ", "/**/", "/* c */", "/***/", "/* ' */", "/* é😀\n*/", "/* // */", "/* /* */", "/* ||| */"],
    *["// c\n", "//\n", "# c\n", "#\n", '// "\n', "# */ (\n", "// import 'x'\n", "/* % + == */", "# for x in\n"],
]


def commented(random: Random, source: str) -> str:
    parts = tokens(source)
    for _ in range(random.randint(1, 5)):
        parts.insert(random.randint(0, len(parts)), random.choice(FILLERS))
    return "".join(parts) + random.choice(["", "", "\n", " // no newline", " #"])


def squeezed(source: str) -> str:
    def is_word(character: str) -> bool:
        return character.isalnum() or character == "_"

    text = ""
    for token in tokens(source):
        if not token.isspace():
            text += " " * (is_word(text[-1:]) and is_word(token[0])) + token
            text += "\n" * token.startswith(("//", "#"))
    return text


def respaced(random: Random, source: str) -> str:
    roll = random.random()
    return commented(random, source) if roll < 0.12 else squeezed(source) if roll < 0.2 else source
