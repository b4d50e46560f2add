//! Probes and lifecycle handlers.

use super::containers::{CONTAINER, POD, port_or_name};
use super::field::{PORTS, POSITIVE};
use super::syntax::HEADER_NAME;
use super::{Rule, rule};

pub const RULES: &[Rule] = &[
    rule("probe-handler", &["core.Probe"], |at| at.one_of(&["exec", "grpc", "httpGet", "tcpSocket"])),
    rule("lifecycle-handler", &["core.LifecycleHandler"], |at| {
        at.one_of(&["exec", "httpGet", "sleep", "tcpSocket"])
    }),
    rule("sleep", POD, |at| {
        let grace = at.at("terminationGracePeriodSeconds").int().unwrap_or(30);
        for container in at.all(&["containers", "initContainers"]) {
            for seconds in [
                container.at("lifecycle.postStart.sleep.seconds"),
                container.at("lifecycle.preStop.sleep.seconds"),
            ] {
                seconds.reject_if(
                    seconds.int() > Some(grace.max(1)),
                    "it may not be above terminationGracePeriodSeconds, which is 30 by default",
                );
            }
        }
    })
    .since(30),
    rule("probe-timing", &["core.Probe"], |at| {
        at.not_negative(&[
            "failureThreshold",
            "initialDelaySeconds",
            "periodSeconds",
            "successThreshold",
            "timeoutSeconds",
        ]);
        at.at("terminationGracePeriodSeconds").within(POSITIVE);
    }),
    rule("probe-role", CONTAINER, |at| {
        for threshold in [at.at("livenessProbe.successThreshold"), at.at("startupProbe.successThreshold")] {
            threshold.reject_if(threshold.int() > Some(1), "it must be 1, except in a readiness probe");
        }
        at.at("readinessProbe.terminationGracePeriodSeconds").absent("in a readiness probe");
    }),
    rule("probe-port", &["core.HTTPGetAction", "core.TCPSocketAction"], |at| {
        port_or_name(at.at("port").present())
    }),
    rule("probe-scheme", &["core.HTTPGetAction"], |at| at.at("scheme").among(&["HTTP", "HTTPS"])),
    rule("probe-grpc-port", &["core.GRPCAction"], |at| at.at("port").present().within(PORTS)),
    rule("probe-command", &["core.ExecAction"], |at| _ = at.at("command").required()),
    rule("probe-header", &["core.HTTPHeader"], |at| at.at("name").required().is(HEADER_NAME)),
];
