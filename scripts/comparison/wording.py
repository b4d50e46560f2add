"""Shortens values and messages for printing, and keeps the values of Secrets out of them."""

import base64
import json
from typing import Any

from fields import is_secret
from generated import lines_of
from objects import Key
from steps import Run

# A shorter value, such as `true`, is likely to turn up by chance.
SHORTEST_SECRET = 5


class Wording:
    def __init__(self, runs: list[Run]) -> None:
        objects = [each for run in runs for step in run.values() for each in step.objects.items()]
        plain = {value for key, fields in objects for path, value in fields.items() if is_secret(key, path)}
        plain = {value for value in plain if len(value) >= SHORTEST_SECRET}
        encoded = {base64.b64encode(value.encode("latin-1")).decode() for value in plain}
        self.secrets = sorted(plain | encoded, key=len, reverse=True)

    def masked(self, text: str) -> str:
        for secret in self.secrets:
            text = text.replace(secret, "***")
        return text

    def message(self, text: str) -> str:
        """The start of a program's output, on one line."""
        return " ".join(self.masked(text).split())[:400]

    def value(self, key: Key, path: str, value: Any) -> str:
        if value is None:
            return "nothing"
        if is_secret(key, path):
            return f"{len(value)} bytes"
        text = json.dumps(self.masked(value) if isinstance(value, str) else value)
        return text if len(text) <= 60 else f"{text[:59]}…"

    def values(self, key: Key, path: str, helm: Any, kubemeld: Any) -> str:
        """Both tools' values of a field. Of two texts, only the first line that differs is shown."""
        if isinstance(helm, str) and isinstance(kubemeld, str) and not is_secret(key, path):
            pairs = zip([*lines_of(self.masked(helm)), ""], [*lines_of(self.masked(kubemeld)), ""])
            helm, kubemeld = next((pair for pair in pairs if pair[0] != pair[1]), (helm, kubemeld))
        return f"Helm has {self.value(key, path, helm)}, kubemeld {self.value(key, path, kubemeld)}"
