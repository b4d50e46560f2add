"""Turns a stored object into the fields that are compared."""

import base64
import json
from collections.abc import Iterator
from typing import Any

from objects import Key
from server import Json

# Each value that has no parts, by its path.
Fields = dict[str, Any]

SERVER_METADATA = {"uid", "resourceVersion", "generation", "creationTimestamp", "managedFields"}
# The labels and annotations that Helm, kubemeld or the server puts on an object for its own use.
BOOKKEEPING = {
    "meta.helm.sh/release-name",
    "meta.helm.sh/release-namespace",
    "kubecfg.ksonnet.io/garbage-collect-tag",
    "kubecfg.ksonnet.io/last-applied-configuration",
    "kubemeld/origin",
    "kubemeld/revision",
    "deprecated.daemonset.template.generation",
}
ALLOCATED = "(allocated)"


def fields_of(key: Key, stored: Json) -> Fields:
    """The object's fields, less its status, the server's metadata and bookkeeping. Base64 is decoded."""
    metadata = {name: value for name, value in stored["metadata"].items() if name not in SERVER_METADATA}
    for part in ("labels", "annotations"):
        kept = {name: value for name, value in metadata.pop(part, {}).items() if name not in BOOKKEEPING}
        if kept:
            metadata[part] = kept
    content = {name: value for name, value in stored.items() if name != "status"} | {"metadata": metadata}
    fields = dict(flatten("", content))
    for path, value in fields.items():
        if is_allocated(key, stored, path, value):
            fields[path] = ALLOCATED
        elif is_secret(key, path) or path.endswith(".caBundle"):
            fields[path] = base64.b64decode(value or "").decode("latin-1")
    return fields


def is_secret(key: Key, path: str) -> bool:
    return key.resource == "secrets" and path.startswith("data.")


def is_allocated(key: Key, stored: Json, path: str, value: Any) -> bool:
    """Whether the server has chosen this value: the UID in a Job's labels, or a Service's address or node port."""
    if value == stored["metadata"]["uid"]:
        return True
    name = path.rpartition(".")[2].partition("s[")[0]
    if key.resource != "services" or name not in ("clusterIP", "nodePort", "healthCheckNodePort"):
        return False
    return f'"f:{name}"' not in json.dumps(stored["metadata"].get("managedFields"))


def flatten(path: str, value: Any) -> Iterator[tuple[str, Any]]:
    """List entries go by name if each has its own, and the order of the names is then a field too."""
    if isinstance(value, dict) and value:
        for name, part in value.items():
            yield from flatten(f"{path}.{name}" if path else name, part)
    elif isinstance(value, list) and value:
        names = [str(entry["name"]) for entry in value if isinstance(entry, dict) and "name" in entry]
        is_named = len(set(names)) == len(value)
        if is_named:
            yield f"{path} (order)", " ".join(names)
        for index, entry in enumerate(value):
            yield from flatten(f"{path}[{names[index] if is_named else index}]", entry)
    else:
        yield path, value
