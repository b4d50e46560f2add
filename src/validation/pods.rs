//! A pod's own settings.

use super::containers::POD;
use super::field::POSITIVE;
use super::syntax::*;
use super::{Rule, rule};

pub const RULES: &[Rule] = &[
    rule("pod-references", POD, |at| {
        ["nodeName", "priorityClassName", "serviceAccountName"]
            .into_iter()
            .for_each(|field| at.at(field).is(SUBDOMAIN));
        at.at("runtimeClassName").must_be(SUBDOMAIN);
        if at.at("serviceAccountName").is_blank() {
            at.at("serviceAccount").is(SUBDOMAIN);
        }
    }),
    rule("pod-host-name", POD, |at| {
        ["hostname", "subdomain"].into_iter().for_each(|field| at.at(field).is(DNS_LABEL))
    }),
    rule("pod-deadline", POD, |at| at.at("activeDeadlineSeconds").within(POSITIVE)),
    rule("pod-system", &["core.PodOS"], |at| at.at("name").among(&["linux", "windows"])),
    rule("name-servers", POD, |at| {
        let servers = at.at("dnsConfig.nameservers");
        servers.reject_if(
            at.at("dnsPolicy").text() == "None" && servers.is_blank(),
            "it is required with dnsPolicy: None",
        );
        servers.reject_if(servers.items().count() > 3, "there may be at most 3");
        servers.items().for_each(|server| server.must_be(IP));
        at.at("dnsConfig.options").items().for_each(|option| _ = option.at("name").required());
    }),
    rule("host-alias", &["core.HostAlias"], |at| {
        at.at("ip").required().is(IP);
        at.at("hostnames").items().for_each(|name| name.must_be(SUBDOMAIN));
    }),
    rule("readiness-gate", &["core.PodReadinessGate"], |at| at.at("conditionType").is(QUALIFIED_NAME)),
    rule("process-namespace", POD, |at| {
        if at.at("hostPID").is_true() {
            at.at("shareProcessNamespace").forbidden("together with hostPID");
        }
    }),
];
