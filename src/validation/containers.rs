//! Containers, with their ports and mounts.

use std::collections::HashSet;

use super::field::{Field, PORTS, distinct, unique};
use super::syntax::*;
use super::{Rule, rule};

pub const CONTAINER: &[&str] = &["core.Container"];
pub const POD: &[&str] = &["core.PodSpec"];
const LISTS: &[&str] = &["containers", "initContainers"];

/// Checks a port's number, or the name of a container's port.
pub fn port_or_name(at: &Field) {
    at.within(PORTS);
    at.must_be(PORT_NAME);
}

fn mounts_are_of_volumes(pod: &Field) {
    let claims = pod.inspection.top().at("spec.volumeClaimTemplates").items();
    let volumes = pod.at("volumes").items().map(|volume| volume.at("name"));
    let names: HashSet<_> =
        volumes.chain(claims.map(|claim| claim.at("metadata.name"))).map(|name| name.text()).collect();
    for mount in pod.all(LISTS).flat_map(|container| container.all(&["volumeMounts", "volumeDevices"])) {
        let name = mount.at("name");
        name.required().reject_if(
            !name.is_blank() && !names.contains(name.text()),
            "the pod has no volume of this name",
        );
    }
}

fn host_ports(pod: &Field) {
    let ports = pod.at("containers").items().flat_map(|container| container.at("ports").items());
    let ports = ports.filter(|port| !port.at("hostPort").is_blank());
    if pod.at("hostNetwork").is_true() {
        for port in ports.clone() {
            let differs = port.at("hostPort").value != port.at("containerPort").value;
            port.at("hostPort").reject_if(differs, "with hostNetwork it must equal containerPort");
        }
    }
    let address = |port: &Field<'_>| {
        (
            port.at("hostPort").int(),
            port.at("protocol").text_or("TCP").to_owned(),
            port.at("hostIP").text().to_owned(),
        )
    };
    distinct(ports.map(|port| (address(&port), port.at("hostPort"))), "an earlier port takes it already");
}

pub const RULES: &[Rule] = &[
    rule("containers", POD, |at| {
        at.at("containers").required();
        at.at("ephemeralContainers").forbidden("here");
    }),
    rule("container-name", POD, |at| {
        at.all(LISTS).for_each(|container| container.at("name").required().is(DNS_LABEL));
        unique(at.all(LISTS), "name");
    }),
    rule("image", CONTAINER, |at| {
        let image = at.at("image");
        let is_padded = at.inspection.object.is("", "Pod") && image.text().trim() != image.text();
        image.required().reject_if(is_padded, "it may not start or end with a space");
    }),
    rule("init-container", POD, |at| {
        for container in at.at("initContainers").items().filter(|one| !one.at("restartPolicy").is_set()) {
            for field in [
                "lifecycle.postStart",
                "lifecycle.preStop",
                "livenessProbe",
                "readinessProbe",
                "startupProbe",
            ] {
                container.at(field).absent("on an init container without restartPolicy: Always");
            }
        }
    }),
    rule("container-port", &["core.ContainerPort"], |at| {
        at.at("containerPort").present().within(PORTS);
        at.at("hostPort").within(0..=65535);
    }),
    rule("container-port-name", CONTAINER, |at| {
        at.at("ports").items().for_each(|port| port.at("name").is(PORT_NAME));
        unique(at.at("ports").items(), "name");
    }),
    rule("host-port", POD, host_ports),
    rule("mounted-volume", POD, mounts_are_of_volumes),
    rule("mount-path", CONTAINER, |at| {
        at.at("volumeMounts").items().for_each(|mount| _ = mount.at("mountPath").required());
        unique(at.at("volumeMounts").items(), "mountPath");
        unique(at.at("volumeDevices").items(), "devicePath");
    }),
    rule("sub-path", &["core.VolumeMount"], |at| {
        at.at("subPath").is(DESCENDING_PATH);
        at.at("subPathExpr").is(DESCENDING_PATH);
        if !at.at("subPath").is_blank() {
            at.at("subPathExpr").forbidden("together with subPath");
        }
    }),
    rule("mount-propagation", CONTAINER, |at| {
        for mode in at.at("volumeMounts").items().map(|mount| mount.at("mountPropagation")) {
            let is_allowed = mode.text() != "Bidirectional" || at.at("securityContext.privileged").is_true();
            mode.reject_if(!is_allowed, "only a privileged container may have Bidirectional");
        }
    }),
];
