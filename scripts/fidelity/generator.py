"""Makes programs by filling in templates. A program depends only on the seed, its number and the topics."""

import re
from collections.abc import Iterator
from itertools import count
from random import Random

from grammar import IMPORTS, NAMES, RULES, TYPES
from layout import respaced
from leaves import FRAGMENTS, LEAVES
from library import GLANCES, SIGNATURES
from program import Program
from spelling import SPELLERS

# A variable, or something like `self.a`, to its kind.
Scope = dict[str, str]

HOLE = re.compile(r"<(\w+)((?: [\w.:]+)*)>")
ATOM = re.compile(r"[\w.$]+|'[^']*'|[\w.]*\([^()]*\)|\[[^\[\]]*\]|\{[^{}]*\}")
OPENING = re.compile(r"(^|[(\[,:;]|[\w) ]=|<colon>|<plus>) ?$")
CLOSING = re.compile(r" ?($|[)\],;:}])")

# Each topic's weight, and the kinds that it starts from.
TOPICS = {
    "std": (36, []),
    "mistyped": (4, []),
    "imports": (4, []),
    "format": (9, ["format"]),
    "concatenation": (5, ["concatenation"]),
    "operators": (9, ["arithmetics", "arithmetics", "conditions", "equality", "num"]),
    "slices": (4, ["slice"]),
    "comprehensions": (6, ["loop", "gathering"]),
    "objects": (7, ["obj", "map"]),
    "scopes": (7, ["scope", "call", "call", "shadowing"]),
    "literals": (6, ["literal"]),
    "mixed": (5, ["any"]),
}


class Generator:
    def __init__(self, name: str) -> None:
        self.name, self.random = name, Random(name)
        self.files: dict[str, str] = {}
        self.file_numbers = count()

    def program(self, topics: list[str]) -> Program:
        [topic] = self.random.choices(topics, [TOPICS[topic][0] for topic in topics])
        if topic in ("std", "mistyped"):
            signature = self.random.choice(SIGNATURES)
            call = signature.call(self.random, mistyped=topic == "mistyped")
            if signature.result in GLANCES and self.random.random() < 0.25:
                call = self.random.choice(GLANCES[signature.result]).format(call)
            source = self.fill(call, "any", {}, self.random.choice([0, 0, 0, 0, 1]))
            topic = f"std.{signature.name}" if topic == "std" else topic
        elif topic == "imports":
            source = self.importing(self.random.choice(TYPES), {}, self.random.choice([0, 1]))
        else:
            kind = self.random.choice(TOPICS[topic][1])
            depth = 3 if topic == "mixed" else self.random.choice([0, 0, 1, 1, 2] if topic != "format" else [0])
            template = SPELLERS[kind](self.random) if kind in SPELLERS else self.random.choice(RULES[kind])
            source = self.fill(template, self.random.choice(TYPES), {}, depth)
        return Program(self.name, topic, respaced(self.random, source), self.files)

    def expression(self, kind: str, scope: Scope, depth: int) -> str:
        variables = [name for name, its in scope.items() if its == kind or (kind == "any" and its in TYPES)]
        if variables and self.random.random() < (0.3 if depth else 0.75):
            return self.random.choice(variables)
        if kind in SPELLERS:
            return self.fill(SPELLERS[kind](self.random), kind, scope, 0)
        if kind in LEAVES and (kind not in RULES or not depth or self.random.random() < 0.25):
            return self.fill(self.pick(LEAVES[kind], scope), kind, scope, 0)
        if kind == "any" and self.random.random() < 0.04:
            return self.importing(kind, scope, 0)
        return self.fill(self.branch(kind, scope), kind, scope, max(depth - 1, 0))

    def branch(self, kind: str, scope: Scope) -> str:
        roll = self.random.random() if kind in TYPES else 1
        if roll < 0.25:
            return self.random.choice(RULES["scope" if roll < 0.15 else "call"])
        calls = [signature for signature in SIGNATURES if signature.result == kind]
        if roll < 0.4 and calls and "std" not in scope:
            return self.random.choice(calls).call(self.random)
        return self.pick(RULES[kind], scope)

    def pick(self, templates: list[str], scope: Scope) -> str:
        return self.random.choice([text for text in templates if "std" not in scope or "std." not in text])

    def importing(self, kind: str, scope: Scope, depth: int) -> str:
        templates = self.random.choice(IMPORTS)
        extension = "txt" if "<content>" in templates else self.random.choice(["libsonnet", "libsonnet", "jsonnet"])
        names = [f"{self.name}-{next(self.file_numbers)}.{extension}" for _ in range(3)]
        other = self.random.choice(TYPES)
        main, *files = (re.sub(r"@([123])", lambda slot: names[int(slot[1]) - 1], text) for text in templates)
        for name, template in zip(names, files):
            self.files[name] = self.fill(template, kind, {}, depth, other)
        return self.fill(main, kind, scope, depth, other)

    def fill(self, template: str, kind: str, scope: Scope, depth: int, other: str | None = None) -> str:
        kinds = {"T": kind, "U": other or self.random.choice(TYPES)}
        names: list[str] = []
        for slot in ("@X", "@Y", "@Z"):
            if slot in template:
                names.append(self.random.choice([n for n in NAMES if n not in names and (n != "std" or n not in template)]))
                template = template.replace(slot, names[-1])
        if re.search(r"local std|for std|\(std\)", template):
            names.append("std")

        def hole(match: re.Match[str]) -> str:
            wanted, words = kinds.get(match[1], match[1]), match[2].split()
            bound = {name: kinds.get(its, its) for name, _, its in (word.partition(":") for word in words) if its}
            inner = scope if "outer" in words else scope | dict.fromkeys(names, "unusable")
            inner = within_object(inner, bound) if "member" in words else inner | bound
            text = self.expression(wanted, inner, depth)
            delimited = OPENING.search(template, 0, match.start()) and CLOSING.match(template, match.end())
            bare = delimited or wanted in FRAGMENTS or wanted in SPELLERS or ATOM.fullmatch(text)
            # Parentheses are left out now and then, which tries precedence and sometimes changes the type.
            return text if bare or self.random.random() < 0.2 else f"({text})"

        return HOLE.sub(hole, template)


def within_object(scope: Scope, bound: Scope) -> Scope:
    inner = {name: kind for name, kind in scope.items() if not name.startswith(("self.", "super."))} | bound
    if "$" not in scope:
        inner |= {"$": "unusable"} | {"$" + name[4:]: kind for name, kind in bound.items() if name.startswith("self.")}
    return inner


def programs(seed: int, topics: list[str]) -> Iterator[Program]:
    return (Generator(f"p{seed}-{number}").program(topics) for number in count())
