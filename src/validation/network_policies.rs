//! NetworkPolicies.

use std::net::IpAddr;

use super::containers::port_or_name;
use super::field::PORTS;
use super::syntax::{CIDR, network};
use super::{Rule, rule};

/// Whether the second network is surely no proper part of the first.
fn lies_outside((outer, length): (IpAddr, u32), (inner, inner_length): (IpAddr, u32)) -> bool {
    let shared_bits = match (outer, inner) {
        (IpAddr::V4(a), IpAddr::V4(b)) => (a.to_bits() ^ b.to_bits()).leading_zeros(),
        (IpAddr::V6(a), IpAddr::V6(b)) => (a.to_bits() ^ b.to_bits()).leading_zeros(),
        _ => return outer.to_canonical().is_ipv4() != inner.to_canonical().is_ipv4(),
    };
    shared_bits < length || inner_length <= length
}

pub const RULES: &[Rule] = &[
    rule("policy-types", &["networking.NetworkPolicySpec"], |at| {
        at.at("policyTypes").reject_if(at.at("policyTypes").items().count() > 2, "there may be at most 2");
    }),
    rule("policy-peer", &["networking.NetworkPolicyPeer"], |at| {
        let selects = at.count_of(&["namespaceSelector", "podSelector"]) > 0;
        at.reject_if(selects == at.at("ipBlock").is_set(), "it must have either selectors or an ipBlock");
    }),
    rule("policy-port", &["networking.NetworkPolicyPort"], |at| {
        let [first, last] = [at.at("port"), at.at("endPort")];
        port_or_name(&first);
        last.within(PORTS);
        last.reject_if(last.is_set() && first.int().is_none(), "it needs a port that is a number");
        last.reject_if(last.int().is_some() && last.int() < first.int(), "it may not be below port");
    }),
    rule("policy-network", &["networking.IPBlock"], |at| {
        at.at("cidr").required().is(CIDR);
        for except in at.at("except").items() {
            except.must_be(CIDR);
            let networks = network(at.at("cidr").text()).zip(network(except.text()));
            except.reject_if(
                networks.is_some_and(|(outer, inner)| lies_outside(outer, inner)),
                "it must be a smaller network within cidr",
            );
        }
    }),
];
