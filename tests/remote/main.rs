//! What a config pulls in from outside, against the real programs on loopback. No cluster is needed.

mod bundles;
mod decryption;
mod deps;
mod harness;
mod helm;
mod helm_cache;
mod httpd;
mod https;
mod images;
mod kustomize;
mod lock;
mod logins;
mod pack;
mod programs;
mod registry_protocol;
mod release;
mod render_tools;
#[path = "../support/mod.rs"]
mod support;
mod urls;
mod vendor;
