//! Ingresses.

use super::field::PORTS;
use super::syntax::*;
use super::{Rule, rule};

pub const RULES: &[Rule] = &[
    rule("ingress-routes", &["networking.Ingress"], |at| {
        let is_empty = at.at("spec.rules").is_blank() && !at.at("spec.defaultBackend").is_set();
        at.at("spec").reject_if(is_empty, "it needs rules or a defaultBackend");
    }),
    rule("ingress-class", &["networking.Ingress"], |at| {
        let class = at.at("spec.ingressClassName");
        let annotation = at.at("metadata.annotations").key("kubernetes.io/ingress.class");
        class.must_be(SUBDOMAIN);
        let differs = class.is_set() && annotation.is_set() && class.value != annotation.value;
        annotation.reject_if(differs, "it must agree with spec.ingressClassName");
    }),
    rule("ingress-controller", &["networking.IngressClass"], |at| {
        let controller = at.at("spec.controller");
        controller.reject_if(!controller.text().contains('/'), "it must be a domain, `/` and a name");
    }),
    rule("ingress-host", &["networking.IngressRule"], |at| {
        at.at("host").is(HOST_PATTERN);
        at.at("host")
            .reject_if(address(at.at("host").text()).is_some(), "it must be a name, and not an IP address");
    }),
    rule("ingress-tls", &["networking.IngressTLS"], |at| {
        at.at("hosts").items().for_each(|host| host.must_be(HOST_PATTERN));
        at.at("secretName").is(SUBDOMAIN);
    }),
    rule("ingress-path", &["networking.HTTPIngressPath"], |at| {
        let path = at.at("path");
        if !["Exact", "Prefix"].contains(&at.at("pathType").required().text()) {
            return path.is(ABSOLUTE_PATH);
        }
        path.required().is(ABSOLUTE_PATH);
        let is_unclean = ["//", "/./", "/../", "%2f", "%2F"].iter().any(|part| path.text().contains(part))
            || ["/.", "/.."].iter().any(|end| path.text().ends_with(end));
        path.reject_if(is_unclean, "it may not hold `//`, `.` or `..` as a step, or an encoded slash");
    }),
    rule("ingress-backend", &["networking.IngressBackend"], |at| at.one_of(&["resource", "service"])),
    rule("ingress-path-backend", &["networking.HTTPIngressPath"], |at| _ = at.at("backend").present()),
    rule("ingress-service", &["networking.IngressServiceBackend"], |at| {
        at.at("name").required().is(DNS_LABEL);
        let [name, number] = [at.at("port.name"), at.at("port.number")];
        at.at("port")
            .reject_if(name.is_blank() == number.is_blank(), "it must have exactly one of name, number");
        name.is(PORT_NAME);
        if !number.is_blank() {
            number.within(PORTS);
        }
    }),
];
