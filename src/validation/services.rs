//! Services and their endpoints.

use super::field::{Field, PORTS, distinct, unique};
use super::metadata::labels;
use super::syntax::*;
use super::{Rule, rule};

const SERVICE: &[&str] = &["core.ServiceSpec"];

fn type_of<'a>(spec: &Field<'a>) -> &'a str {
    spec.at("type").text_or("ClusterIP")
}

fn is_headless(spec: &Field) -> bool {
    spec.at("clusterIP").text() == "None"
}

/// Rejects a port that has the same number in `field`, and the same protocol, as an earlier one.
fn numbers_are_distinct<'a>(spec: &Field<'a>, field: &'a str) {
    let ports = spec.at("ports").items().filter(|port| !port.at(field).is_blank());
    let keyed =
        ports.map(|port| ((port.at(field).int(), port.at("protocol").text_or("TCP")), port.at(field)));
    distinct(keyed, "an earlier port has the same, with the same protocol");
}

pub const RULES: &[Rule] = &[
    rule("service-name", &["core.Service"], |at| at.at("metadata.name").is(SERVICE_NAME)).until(35),
    rule("service-selector", SERVICE, |at| labels(&at.at("selector"))),
    rule("service-ports", &["core.Service"], |at| {
        let spec = at.at("spec");
        if !is_headless(&spec) && type_of(&spec) != "ExternalName" {
            spec.at("ports").required();
        }
        numbers_are_distinct(&spec, "port");
    }),
    rule("service-port-name", &["core.EndpointSubset", "core.ServiceSpec"], |at| {
        let ports = at.at("ports").items();
        let has_several = ports.clone().nth(1).is_some();
        for name in ports.clone().map(|port| port.at("name")) {
            name.reject_if(has_several && name.is_blank(), "it is required where there are several ports");
            name.is(DNS_LABEL);
        }
        if at.inspection.object.kind() == "Service" {
            unique(ports, "name");
        }
    }),
    rule("service-port", &["core.EndpointPort", "core.ServicePort"], |at| {
        at.at("port").present().within(PORTS);
        at.at("targetPort").within(0..=65535);
        at.at("targetPort").is(PORT_NAME);
        at.at("appProtocol").must_be(QUALIFIED_NAME);
    }),
    rule("node-port", SERVICE, |at| {
        if type_of(at) == "ClusterIP" {
            at.at("ports").items().for_each(|port| port.at("nodePort").forbidden("with type: ClusterIP"));
        }
        numbers_are_distinct(at, "nodePort");
    }),
    rule("cluster-ip", SERVICE, |at| {
        let address = at.at("clusterIP");
        match type_of(at) {
            "ExternalName" => address.forbidden("with type: ExternalName"),
            "NodePort" | "LoadBalancer" if is_headless(at) => {
                address.reject("only a Service of type ClusterIP can be headless")
            }
            _ if is_headless(at) => {}
            _ => address.is(IP),
        }
        at.at("externalIPs").items().for_each(|address| address.must_be(IP));
    }),
    rule("external-name", SERVICE, |at| {
        let name = at.at("externalName");
        let is_host = (SUBDOMAIN.accepts)(name.text().strip_suffix('.').unwrap_or(name.text()));
        name.reject_if(type_of(at) == "ExternalName" && !is_host, "it must be a lower-case host name");
    }),
    rule("load-balancer", SERVICE, |at| {
        if type_of(at) != "LoadBalancer" {
            at.at("loadBalancerSourceRanges").forbidden("unless the type is LoadBalancer");
            at.at("healthCheckNodePort").forbidden("unless the type is LoadBalancer");
            at.at("loadBalancerClass").absent("unless the type is LoadBalancer");
            at.at("allocateLoadBalancerNodePorts").absent("unless the type is LoadBalancer");
        }
        for range in at.at("loadBalancerSourceRanges").items() {
            range.reject_if(
                network(range.text().trim()).is_none(),
                &format!("it must be {}", CIDR.description),
            );
        }
    }),
    rule("external-traffic", SERVICE, |at| {
        if type_of(at) == "ClusterIP" && at.at("externalIPs").is_blank() {
            at.at("externalTrafficPolicy").forbidden("on a Service that cannot be reached from outside");
        }
    }),
    rule("session-affinity", SERVICE, |at| {
        if at.at("sessionAffinity").text() == "ClientIP" {
            at.at("sessionAffinityConfig.clientIP.timeoutSeconds").within(1..=86400);
        }
    }),
    rule("endpoint-subset", &["core.EndpointSubset"], |at| {
        at.reject_if(
            at.all(&["addresses", "notReadyAddresses"]).next().is_none(),
            "it needs addresses or notReadyAddresses",
        );
    }),
    rule("slice-address", &["discovery.EndpointSlice"], |at| {
        if ["IPv4", "IPv6"].contains(&at.at("addressType").text()) {
            at.at("endpoints")
                .items()
                .flat_map(|one| one.at("addresses").items())
                .for_each(|address| address.must_be(IP));
        }
    }),
    rule("endpoint-address", &["core.EndpointAddress"], |at| at.at("ip").required().is(IP)),
];
