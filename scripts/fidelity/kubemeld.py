"""Asks a kubemeld binary, many programs at a time."""

import subprocess
from collections.abc import Sequence
from pathlib import Path

from program import Crash, Outcome, Program, Refusal, read_batch, write_batch

# In seconds.
PATIENCE = 30


class Kubemeld:
    def __init__(self, binary: Path, folder: Path) -> None:
        self.binary, self.folder = binary.resolve(), folder

    def evaluate(self, program: Program) -> Outcome:
        return self.evaluate_all([program])[0]

    def evaluate_all(self, programs: Sequence[Program]) -> list[Outcome]:
        """One error spoils a whole batch, which is then halved until the cause stands alone."""
        if not programs:
            return []
        result = self.run(write_batch(self.folder, programs))
        if isinstance(result, str):
            return list(read_batch(result))
        if len(programs) == 1:
            return [result]
        half = len(programs) // 2
        outcomes = self.evaluate_all(programs[:half]) + self.evaluate_all(programs[half:])
        if not any(isinstance(outcome, (Crash, type(result))) for outcome in outcomes):
            outcomes[0] = Crash(f"only in the batch up to {programs[-1].name}: {result.message}")
        return outcomes

    def run(self, entry: Path) -> str | Refusal | Crash:
        command = [str(self.binary), "eval", "-o", "json", entry.name]
        try:
            # An empty environment, so that the caller's KUBECFG_JPATH and the like have no say.
            done = subprocess.run(command, cwd=self.folder, env={}, capture_output=True, timeout=PATIENCE, check=False)
        except subprocess.TimeoutExpired:
            return Crash(f"no answer in {PATIENCE} seconds")
        message = done.stderr.decode(errors="replace").strip()
        if done.returncode not in (0, 1):
            return Crash(f"exit status {done.returncode}: {message}")
        if "interpreter failed" in message or "panicked" in message:
            return Crash(message)
        return Refusal(message) if done.returncode else done.stdout.decode()
