"""Runs programs in both interpreters, and reports the shortest of each kind of difference."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import islice

from go_jsonnet import GoJsonnet
from kubemeld import Kubemeld
from program import Crash, Outcome, Program, Refusal, Value
from shrinking import shrunk

BATCH = 100


def fault(expected: Outcome, actual: Outcome) -> str | None:
    """What is wrong, in words that programs with the same cause are likely to share."""
    if isinstance(actual, Value):
        return "another value" if isinstance(expected, Value) and actual != expected else None
    if isinstance(actual, Refusal) and not isinstance(expected, Value):
        return None
    gist = re.sub(r"^error: (\S+: )?", "", actual.message.partition("\n")[0])
    gist = re.sub(r"\"[^\"]*\"|'[^']*'|(?<=parameter )\w+|-?\b\d[\d.]*", "_", gist)[:70]
    return f"{'crash' if isinstance(actual, Crash) else 'refused'}: {gist}"


def brief(outcome: Outcome) -> str:
    return (outcome.text if isinstance(outcome, Value) else outcome.message.partition("\n")[0])[:300]


class Comparison:
    def __init__(self, go: GoJsonnet, kubemeld: Kubemeld) -> None:
        self.go, self.kubemeld = go, kubemeld
        self.tally: Counter[str] = Counter()
        self.faults: defaultdict[str, list[Program]] = defaultdict(list)

    def run(self, programs: Iterator[Program]) -> None:
        while batch := [(program, self.go.evaluate(program)) for program in islice(programs, BATCH)]:
            answers = iter(self.kubemeld.evaluate_all([program for program, go in batch if isinstance(go, Value)]))
            for program, expected in batch:
                actual = next(answers) if isinstance(expected, Value) else self.kubemeld.evaluate(program)
                self.note(program, expected, actual)

    def note(self, program: Program, expected: Outcome, actual: Outcome) -> None:
        if isinstance(expected, Value) and isinstance(actual, Refusal) and program.topic == "mistyped":
            self.tally["refused by kubemeld alone for an argument of the wrong type, which is allowed"] += 1
        elif found := fault(expected, actual):
            # A message hints at the cause. A wrong value has only its topic to go by.
            self.faults[f"{found} in {program.topic}" if isinstance(actual, Value) else found].append(program)
            self.tally["FAILED, " + found.partition(":")[0]] += 1
        elif isinstance(expected, Value):
            self.tally["the same value"] += 1
        else:
            self.tally["refused by Go alone, which is allowed" if isinstance(actual, Value) else "refused by both"] += 1

    def report(self, most: int) -> None:
        commonest = sorted(self.faults.items(), key=lambda item: -len(item[1]))
        for title, programs in commonest[:most]:
            program = self.smallest(programs)
            print(f"== {title} ({len(programs)}, such as {program.name})\n{program.source}")
            for name, text in program.files.items():
                print(f"-- {name}: {text!r}")
            print(f"   go-jsonnet  {brief(self.go.evaluate(program))}")
            print(f"   kubemeld    {brief(self.kubemeld.evaluate(program))}\n", flush=True)
        if len(commonest) > most:
            print(f"{len(commonest) - most} more kinds of difference are not shown. See --show.\n")
        for verdict, number in self.tally.most_common():
            print(f"{number:7}  {verdict}")

    def smallest(self, programs: list[Program]) -> Program:
        shortest = min(programs, key=Program.size)
        found = fault(self.go.evaluate(shortest), self.kubemeld.evaluate(shortest))
        # It may fail only in a batch, or take too long to try again and again.
        if not found or found.startswith("crash: no answer"):
            return shortest
        crashes = found.startswith("crash")

        def still_faulty(program: Program) -> bool:
            expected = self.go.evaluate(program)
            # Most cuts break the program, and only a crash can count then.
            return (crashes or isinstance(expected, Value)) and fault(expected, self.kubemeld.evaluate(program)) == found

        return shrunk(shortest, still_faulty)
