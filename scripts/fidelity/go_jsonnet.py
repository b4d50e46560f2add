"""Asks go-jsonnet, in a process of its own, since some programs hang or abort it."""

import importlib
import multiprocessing
from pathlib import Path

from program import Program, Refusal, Value, read_batch, write_batch

VERSION = "v0.22.0"
PATIENCE_SECONDS = 20


def evaluate_file(entry: Path) -> Value | Refusal:
    # Imported by name because it has no type stubs, and need not be installed where the scripts are checked.
    module = importlib.import_module("_gojsonnet")
    if module.version != VERSION:
        raise ImportError(f"found go-jsonnet {module.version}, not {VERSION}")
    try:
        return read_batch(module.evaluate_file(str(entry)))[0]
    except (RuntimeError, UnicodeDecodeError) as error:
        return Refusal(str(error))


class GoJsonnet:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.start()

    def start(self) -> None:
        self.worker = multiprocessing.get_context("spawn").Pool(1)

    def close(self) -> None:
        self.worker.terminate()

    def evaluate(self, program: Program) -> Value | Refusal:
        try:
            return self.worker.apply_async(evaluate_file, [write_batch(self.folder, [program])]).get(PATIENCE_SECONDS)
        except multiprocessing.TimeoutError:
            self.close()
            self.start()
            return Refusal("no answer")
