"""Finds where kubemeld's run of a chart differs from Helm's, or breaks a promise of its own."""

from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

from generated import changed_lines, differ_only_by_chance, have_same_shape
from objects import Key
from steps import DIFF_EXIT_CODES, Run, Step
from wording import Wording

MANAGED_BY = "metadata.labels.app.kubernetes.io/managed-by"


class Difference(NamedTuple):
    kind: str
    text: str


def unequal_fields(helm: Step, kubemeld: Step) -> Iterator[tuple[Key, str, Any, Any]]:
    """Each field of an object that both have, with Helm's value and kubemeld's, if these are not equal."""
    for key in sorted(helm.objects.keys() & kubemeld.objects.keys()):
        theirs, ours = helm.objects[key], kubemeld.objects[key]
        for path in sorted(theirs.keys() | ours.keys()):
            # Helm adds this label where the chart has left it out.
            is_added_by_helm = path == MANAGED_BY and theirs.get(path) == "Helm" and path not in ours
            if theirs.get(path) != ours.get(path) and not is_added_by_helm:
                yield key, path, theirs.get(path), ours.get(path)


def may_have_generated_values(helm: Run, kubemeld: Run) -> bool:
    """Whether some values differ and look alike, so that only a second run of Helm can tell if that is chance."""
    unequal = (field for name in helm.keys() & kubemeld.keys() for field in unequal_fields(helm[name], kubemeld[name]))
    return any(have_same_shape(theirs, ours) for _, _, theirs, ours in unequal)


def value_of(run: Run, step: str, key: Key, path: str) -> Any:
    return run[step].objects.get(key, {}).get(path) if step in run else None


class Comparison:
    """The differences of one chart, each with the steps that have it. `helm_again` may be empty."""

    def __init__(self, helm: Run, helm_again: Run, kubemeld: Run) -> None:
        self.helm, self.helm_again, self.kubemeld = helm, helm_again, kubemeld
        self.wording = Wording([helm, helm_again, kubemeld])
        self.differences: dict[Difference, list[str]] = {}
        # The fields that are random on both sides.
        self.generated: set[tuple[Key, str]] = set()
        self.steps = [name for name in helm if name in kubemeld and not self.has_failed(name)]
        for step in self.steps:
            self.compare_objects(step)
            self.compare_fields(step)
            self.compare_hooks(step)
            self.check_promises(step)
        for earlier, step in pairwise(self.steps):
            self.compare_changes(earlier, step)

    def add(self, step: str, kind: str, text: str) -> None:
        self.differences.setdefault(Difference(kind, text), []).append(step)

    def has_failed(self, step: str) -> bool:
        """Whether either tool has failed, which is noted as a difference."""
        results = {"Helm": self.helm[step].result, "kubemeld": self.kubemeld[step].result}
        failures = {tool: result for tool, result in results.items() if result.returncode}
        for tool, result in failures.items():
            start = max(result.stderr.lower().find("error: "), 0)
            self.add(step, f"{tool} failed", self.wording.message(result.stderr[start:]))
        return bool(failures)

    def compare_objects(self, step: str) -> None:
        theirs, ours = self.helm[step].objects.keys(), self.kubemeld[step].objects.keys()
        for key in sorted(theirs - ours):
            self.add(step, "object only with Helm", str(key))
        for key in sorted(ours - theirs):
            self.add(step, "object only with kubemeld", str(key))

    def compare_fields(self, step: str) -> None:
        for key, path, theirs, ours in unequal_fields(self.helm[step], self.kubemeld[step]):
            again = value_of(self.helm_again, step, key, path)
            if again is not None and differ_only_by_chance(theirs, again, ours):
                self.generated.add((key, path))
            else:
                self.add(step, "field", f"{key} {path}: {self.wording.values(key, path, theirs, ours)}")

    def compare_changes(self, earlier: str, step: str) -> None:
        """Compares which generated values each tool has changed. For any other field, its values tell that."""
        for key, path in sorted(self.generated):
            helm = [value_of(self.helm, name, key, path) for name in (earlier, step)]
            kubemeld = [value_of(self.kubemeld, name, key, path) for name in (earlier, step)]
            if None in helm or None in kubemeld:
                continue
            theirs, ours = changed_lines(*helm), changed_lines(*kubemeld)
            if theirs and not ours:
                self.add(step, "changed only by Helm", f"{key} {path}")
            elif ours and not theirs:
                self.add(step, "changed only by kubemeld", f"{key} {path}")
            elif theirs != ours:
                self.add(step, "changed in other lines", f"{key} {path}: Helm changed {theirs}, kubemeld {ours}")

    def compare_hooks(self, step: str) -> None:
        theirs, ours = self.helm[step].hooks, self.kubemeld[step].hooks
        if step == "repeat" and theirs and not ours:
            self.add(step, "hooks skipped on a repeat", f"Helm ran {len(theirs)}")
            return
        for key in Counter(theirs) - Counter(ours):
            self.add(step, "hook run only by Helm", str(key))
        for key in Counter(ours) - Counter(theirs):
            self.add(step, "hook run only by kubemeld", str(key))
        if theirs != ours and Counter(theirs) == Counter(ours):
            first, other = next(pair for pair in zip(theirs, ours) if pair[0] != pair[1])
            self.add(step, "order of hooks", f"Helm ran {first} where kubemeld ran {other}")

    def check_promises(self, step: str) -> None:
        """Checks the exit code of `diff`, and that a repeat prints nothing and writes nothing."""
        ours = self.kubemeld[step]
        if ours.diff and ours.diff.returncode != DIFF_EXIT_CODES[step]:
            self.add(step, "exit code of diff", f"{ours.diff.returncode} before this step, not {DIFF_EXIT_CODES[step]}")
        if step != "repeat":
            return
        if output := ours.result.stdout + ours.result.stderr:
            self.add(step, "repeat printed", self.wording.message(output))
        if ours.writes:
            self.add(step, "repeat wrote", self.wording.message(", ".join(f"{w.verb} {w.key}" for w in ours.writes)))
