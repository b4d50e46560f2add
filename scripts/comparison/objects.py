"""Listing, creating and deleting objects of any kind."""

from typing import NamedTuple

from server import Cluster, Json, wait_until

# The server writes these on its own. `componentstatuses` are not stored at all.
SERVER_RESOURCES = {"events", "ipaddresses", "componentstatuses"}
SERVER_LABELS = {"apiserver.kubernetes.io/identity", "kube-aggregator.kubernetes.io/automanaged"}
# What the server answers for a CRD that has just gone, and for an APIService with no backend.
NOT_SERVED = (404, 503)


class Key(NamedTuple):
    """The name of an object, whatever its version."""

    group: str
    resource: str
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.resource} {self.namespace}.{self.name}" if self.namespace else f"{self.resource} {self.name}"

    def is_record(self) -> bool:
        """Whether this is one of Helm's release Secrets, or kubemeld's inventory or lock."""
        if self.resource == "secrets":
            return self.name.startswith("sh.helm.release.v1.")
        return self.resource in ("configmaps", "leases") and self.name.startswith("kubemeld-app-")


Objects = dict[Key, Json]


def path_of(api_version: str, resource: str = "", namespace: str = "", name: str = "") -> str:
    """The URL path of an API version, a collection or an object."""
    root = "/api" if api_version == "v1" else "/apis"
    parts = [root, api_version, namespace and f"namespaces/{namespace}", resource, name]
    return "/".join(part for part in parts if part)


def served_resources(cluster: Cluster) -> dict[tuple[str, str], str]:
    """The most preferred API version of each group and resource that can be listed."""
    groups = cluster.send("GET", "/apis")["groups"]
    api_versions = ["v1", *(version["groupVersion"] for group in groups for version in group["versions"])]
    served: dict[tuple[str, str], str] = {}
    for api_version in api_versions:
        group = api_version.rpartition("/")[0]
        for resource in cluster.send("GET", path_of(api_version), tolerate=NOT_SERVED).get("resources", []):
            if "list" in resource["verbs"] and resource["name"] not in SERVER_RESOURCES:
                served.setdefault((group, resource["name"]), api_version)
    return served


def list_all(cluster: Cluster) -> Objects:
    """Every object of the cluster, but for those that the server keeps up itself."""
    objects = {}
    for (group, resource), api_version in served_resources(cluster).items():
        for item in cluster.send("GET", path_of(api_version, resource), tolerate=NOT_SERVED).get("items", []):
            metadata = item["metadata"]
            if SERVER_LABELS.isdisjoint(metadata.get("labels", {})):
                key = Key(group, resource, metadata.get("namespace", ""), metadata["name"])
                objects[key] = {**item, "apiVersion": api_version}
    return objects


def create(cluster: Cluster, manifest: Json, namespace: str) -> None:
    """Creates an object, in `namespace` if its kind has one. A CRD is awaited until it is established."""
    resources = cluster.send("GET", path_of(manifest["apiVersion"]))["resources"]
    resource = next(each for each in resources if each["kind"] == manifest["kind"] and "/" not in each["name"])
    collection = path_of(manifest["apiVersion"], resource["name"], namespace if resource["namespaced"] else "")
    cluster.send("POST", collection, manifest)
    if manifest["kind"] == "CustomResourceDefinition":
        path = f"{collection}/{manifest['metadata']['name']}"
        wait_until("a CRD is established", lambda: is_established(cluster.send("GET", path)))


def is_established(crd: Json) -> bool:
    conditions = crd["status"].get("conditions") or []
    return any(each["type"] == "Established" and each["status"] == "True" for each in conditions)


def delete_all_but(cluster: Cluster, kept: Objects) -> None:
    """Deletes every other object, and waits until all are gone."""

    def delete_the_rest() -> bool:
        rest = {key: stored for key, stored in list_all(cluster).items() if key not in kept}
        for key in sorted(rest, key=deletion_order):
            delete(cluster, key, rest[key])
        return not rest

    wait_until("a chart's objects are gone", delete_the_rest)


def deletion_order(key: Key) -> int:
    """Webhooks go first, since they have no backend and may refuse the rest. What holds other objects goes last."""
    if key.group == "admissionregistration.k8s.io":
        return 0
    return {"customresourcedefinitions": 2, "namespaces": 3}.get(key.resource, 1)


def delete(cluster: Cluster, key: Key, stored: Json) -> None:
    """Deletes an object, and removes the finalizers that no controller is there to remove."""
    path = path_of(stored["apiVersion"], key.resource, key.namespace, key.name)
    if stored["metadata"].get("finalizers") and key.resource != "customresourcedefinitions":
        cluster.send("PATCH", path, {"metadata": {"finalizers": None}}, tolerate=(404,))
    cluster.send("DELETE", f"{path}?propagationPolicy=Background", tolerate=(404, 409))
    if key.resource == "namespaces":
        finalized = {"metadata": {"name": key.name}, "spec": {"finalizers": []}}
        cluster.send("PUT", f"{path}/finalize", finalized, tolerate=(404, 409))
