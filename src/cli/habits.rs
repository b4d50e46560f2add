//! Points from the commands and flags of other tools to kubemeld's.

use std::ffi::OsString;
use std::path::Path;

use clap::error::{ContextKind, ContextValue, ErrorKind};

/// The words of other tools, with what to do in their place.
const POINTERS: [(&[&str], &str); 16] = [
    (&["apply", "deploy", "sync", "create"], "run `kubemeld update FILE`"),
    (&["plan"], "run `kubemeld diff FILE --save-plan PLAN`"),
    (
        &["install", "upgrade"],
        "`kubemeld update FILE` installs and upgrades; for a chart, that file calls helmTemplate. `kubemeld vendor` installs libraries",
    ),
    (
        &["rollback"],
        "check out the old commit, and run `kubemeld update FILE --allow-older`. `kubemeld history` lists the commits, and `update --rollback` undoes a run that fails",
    ),
    (&["template", "build", "render"], "run `kubemeld show FILE`"),
    (&["uninstall", "destroy"], "run `kubemeld delete FILE`"),
    (
        &["prune", "gc"],
        "run `kubemeld update` with --prune for a Tanka environment, or else with --gc-tag TAG",
    ),
    (
        &["get", "describe"],
        "use kubectl for live objects; `kubemeld list` and `kubemeld status` show what is deployed",
    ),
    (&["rollout"], "`kubemeld update --wait` waits for a rollout, and `kubemeld status` reports on it"),
    (&["-k", "--kustomize"], "name the kustomization's folder as the input"),
    (&["fmt", "lint"], "use jsonnetfmt and jsonnet-lint; `kubemeld validate` checks the objects"),
    (
        &["--set", "--set-string", "--set-json", "--values"],
        "pass a value to Jsonnet with --ext-str NAME=VALUE, for std.extVar, or with --tla-str NAME=VALUE, for a top-level function. A chart takes its `values` from Jsonnet",
    ),
    (&["--atomic", "--rollback-on-failure"], "pass --wait --rollback"),
    (&["--auto-approve", "--yes", "-y"], "leave it out: kubemeld asks only under --confirm"),
    (
        &["--server-side", "--force-conflicts"],
        "leave it out: kubemeld merges on the client, and the config wins",
    ),
    (&["--create-namespace"], "add the Namespace to the config"),
];

/// The message for a command or flag that clap does not know and another tool has.
/// `has_a_command` says that the first word is ours, as in `vendor prune`, whose second word means something else.
pub fn message_for(error: &clap::Error, has_a_command: bool) -> Option<String> {
    let (kind, what) = match error.kind() {
        ErrorKind::InvalidSubcommand if !has_a_command => (ContextKind::InvalidSubcommand, "command"),
        ErrorKind::UnknownArgument => (ContextKind::InvalidArg, "flag"),
        _ => return None,
    };
    let ContextValue::String(word) = error.get(kind)? else { return None };
    let (_, pointer) = POINTERS.iter().find(|(words, _)| words.contains(&word.as_str()))?;
    Some(format!("kubemeld has no {what} `{word}`\n  hint: {pointer}\n"))
}

/// The message for `--dry-run MODE`, whose second word would be taken for an input.
pub fn message_for_dry_run(arguments: &[OsString]) -> Option<String> {
    let is_a_mode = |word: &OsString| ["none", "client", "server"].iter().any(|mode| word == mode);
    let pair = arguments.windows(2).find(|pair| pair[0] == "--dry-run" && is_a_mode(&pair[1]))?;
    if Path::new(&pair[1]).exists() {
        return None;
    }
    let mode = pair[1].display();
    Some(format!("`--dry-run {mode}` would take `{mode}` for a file\n  hint: write --dry-run={mode}\n"))
}
