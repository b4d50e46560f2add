"""Prints each chart's counts and differences, and the totals."""

from collections import Counter

from differences import Comparison


class Summary:
    def __init__(self) -> None:
        self.charts = 0
        self.alike_charts = 0
        self.counts: Counter[str] = Counter()
        self.kinds: Counter[str] = Counter()

    def print_chart(self, name: str, comparison: Comparison, seconds: float) -> None:
        """Objects and fields count once, however many steps have them. A hook counts each time that Helm ran it."""
        steps = [comparison.helm[step] for step in comparison.steps]
        fields = {(key, path) for step in steps for key, paths in step.objects.items() for path in paths}
        counts = {
            "objects": len({key for key, _ in fields}),
            "fields": len(fields),
            "generated": len(comparison.generated),
            "hooks": sum(len(step.hooks) for step in steps),
            "differences": len(comparison.differences),
        }
        print(f"{name}: {listed(counts)} ({seconds:.0f} s)", flush=True)
        for difference, step_names in comparison.differences.items():
            print(f"  [{', '.join(step_names)}] {difference.kind}: {difference.text}", flush=True)
        self.charts += 1
        self.alike_charts += not comparison.differences
        self.counts.update(counts)
        self.kinds.update(difference.kind for difference in comparison.differences)

    def print_totals(self) -> None:
        print(f"\n{self.alike_charts} of {self.charts} charts are alike: {listed(self.counts)}")
        for kind, count in self.kinds.most_common():
            print(f"{count:6} {kind}")


def listed(counts: dict[str, int]) -> str:
    return ", ".join(f"{count} {name}" for name, count in counts.items())
