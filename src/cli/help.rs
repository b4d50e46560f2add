//! The help. `-h` has a command's examples and its daily flags, and `--help` has all flags.

use std::ffi::OsString;

use clap::error::ErrorKind;
use clap::{Arg, Command};

use super::Cli;

/// The commands in the order of the main help, under their headings.
const GROUPS: [(&str, &[&str]); 5] = [
    ("Daily commands", &["show", "diff", "update", "status", "delete"]),
    ("Projects", &["init", "env", "vendor", "lock", "export"]),
    ("Checking and looking", &["validate", "schemas", "explain", "eval", "deps", "list", "history"]),
    ("Other commands", &["replace", "patch", "completion", "version"]),
    ("For kubecfg's users", &["traceback", "pack", "httpd"]),
];

/// What `-h` says of one command.
struct Page {
    command: &'static str,
    /// The flags that are shown, by their long names, with spaces between. The positional arguments always are.
    flags: &'static str,
    /// Each is a command line without its first word.
    examples: &'static [&'static str],
}

const fn page(command: &'static str, flags: &'static str, examples: &'static [&'static str]) -> Page {
    Page { command, flags, examples }
}

const PAGES: &[Page] = &[
    page(
        "",
        "version",
        &[
            "init --context-name staging --namespace shop",
            "diff environments/default --prune",
            "update environments/default --prune",
        ],
    ),
    page(
        "show",
        "format target each name jpath ext-str tla-str no-decrypt chart-capabilities",
        &[
            "show app.jsonnet",
            "show environments/prod --target 'deployment/.*'",
            "show app.jsonnet -o json-list",
        ],
    ),
    page(
        "diff",
        "output against save-plan exit-zero gc-tag prune each target context namespace ext-str tla-str",
        &[
            "diff app.jsonnet --context prod --gc-tag shop",
            "diff environments/prod --prune --save-plan prod.plan -o markdown",
            "diff --each environments --against origin/main",
        ],
    ),
    page(
        "update",
        "plan confirm rollback dry-run wait timeout gc-tag prune allow-older each target context namespace ext-str tla-str",
        &[
            "update app.jsonnet --context prod --gc-tag shop",
            "update environments/prod --prune --wait --rollback",
            "update --plan prod.plan",
        ],
    ),
    page(
        "status",
        "gc-tag name each watch output context namespace",
        &["status environments/prod", "status --context prod --gc-tag shop --watch"],
    ),
    page(
        "delete",
        "confirm dry-run gc-tag name allow-data-loss wait target context namespace",
        &[
            "delete environments/review --confirm",
            "delete --context prod --gc-tag shop --dry-run",
            "delete app.jsonnet --target deployment/web",
        ],
    ),
    page(
        "init",
        "k8s context-name server server-from-context namespace inline",
        &["init --context-name staging --namespace shop", "init --k8s=false"],
    ),
    page("env", "", &["env list", "env add environments/prod --context-name prod --namespace shop"]),
    page("env list", "selector output", &["env list environments -l tier=prod"]),
    page(
        "env add",
        "context-name server server-from-context namespace inline",
        &["env add environments/prod --context-name prod --namespace shop"],
    ),
    page("vendor", "check offline", &["vendor", "vendor --check"]),
    page(
        "vendor add",
        "single legacy-name",
        &["vendor add github.com/grafana/jsonnet-libs/ksonnet-util@master"],
    ),
    page("vendor update", "", &["vendor update", "vendor update ksonnet-util"]),
    page(
        "vendor add-chart",
        "repo-url",
        &["vendor add-chart grafana/loki@6.30.1 --repo-url https://grafana.github.io/helm-charts"],
    ),
    page("lock", "prune ext-str tla-str", &["lock app.jsonnet"]),
    page(
        "export",
        "recursive selector name target format merge-strategy",
        &[
            "export out environments/prod",
            "export out environments -r --format '{{env.metadata.name}}/{{.kind}}-{{.metadata.name}}'",
        ],
    ),
    page(
        "validate",
        "kube-version schemas no-decrypt output each context",
        &[
            "validate app.jsonnet --kube-version 1.34",
            "validate --each environments --schemas cluster.schemas --no-decrypt",
        ],
    ),
    page("schemas", "output context", &["schemas --context prod --output cluster.schemas"]),
    page("explain", "name namespace", &["explain environments/prod deployment/web spec.replicas"]),
    page(
        "eval",
        "expr show-keys format trace jpath ext-str tla-str",
        &["eval app.jsonnet -e '$.web.deployment'"],
    ),
    page(
        "deps",
        "changed jpath",
        &["deps environments/prod", "deps environments/prod --changed lib/web.libsonnet"],
    ),
    page("list", "output each context namespace", &["list --context prod"]),
    page(
        "history",
        "gc-tag name each output context",
        &["history environments/prod", "history --gc-tag shop"],
    ),
    page(
        "replace",
        "confirm dry-run target context namespace",
        &["replace app.jsonnet --target deployment/web"],
    ),
    page("patch", "filename dry-run context namespace", &["patch deployment/web -f replicas.yaml"]),
    page("completion", "shell", &["completion bash"]),
    page("version", "", &["version"]),
    page("traceback", "all", &["traceback rendered.yaml:42"]),
    page("pack", "output jpath", &["pack registry.example.com/apps/web:1.0 app.jsonnet"]),
    page("httpd", "listen-addr timeout jpath", &["httpd hooks/sync.jsonnet"]),
];

/// The help that `arguments` ask for. It shows a switch without its optional `=BOOL`.
pub fn for_arguments(arguments: &[OsString]) -> Option<clap::Error> {
    let is_short = !arguments.iter().any(|word| word == "--help" || word == "help");
    // In this definition a switch takes no value.
    let words = arguments
        .iter()
        .filter(|word| !word.to_string_lossy().starts_with("--") || !word.to_string_lossy().contains('='));
    let error = definition(is_short).try_get_matches_from(words).err()?;
    if is_help(&error) { Some(error) } else { None }
}

pub fn is_help(error: &clap::Error) -> bool {
    matches!(error.kind(), ErrorKind::DisplayHelp | ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand)
}

fn definition(is_short: bool) -> Command {
    let mut root = Cli::definition_for_help();
    // Building gives each command the global flags.
    root.build();
    let template = format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n\n{}{{options}}{{after-help}}",
        command_list(&root)
    );
    with_page(root, "", is_short).help_template(template)
}

/// The commands under their headings, and the heading of the flags.
fn command_list(root: &Command) -> String {
    let style = root.get_styles().get_header();
    let mut text = String::new();
    for (heading, names) in GROUPS {
        text += &format!("{style}{heading}:{style:#}\n");
        for command in names.iter().filter_map(|name| root.find_subcommand(name)) {
            text += &format!("  {:12}{}\n", command.get_name(), command.get_about().unwrap_or_default());
        }
        text.push('\n');
    }
    text + &format!("{style}Options:{style:#}\n")
}

/// Gives `command` and its subcommands their examples, and for `-h` hides the other flags. `path` has the words that lead to it.
fn with_page(mut command: Command, path: &str, is_short: bool) -> Command {
    if let Some(page) = PAGES.iter().find(|page| page.command == path) {
        let style = *command.get_styles().get_header();
        let examples: String = page.examples.iter().map(|line| format!("  kubemeld {line}\n")).collect();
        let ending = match (is_short, path) {
            (true, "") => {
                "`kubemeld COMMAND -h` has a command's examples and daily flags, and --help has all."
            }
            (true, _) => "--help has all flags, those for the connection included.",
            (false, _) => "Every switch also takes =true or =false.",
        };
        command = command.after_help(format!("{style}Examples:{style:#}\n{examples}\n{ending}"));
        if is_short {
            let is_shown = |flag: &Arg| {
                flag.get_long().is_none_or(|long| page.flags.split(' ').any(|name| name == long))
            };
            command = command.mut_args(|flag| {
                let is_hidden = !is_shown(&flag);
                flag.help_heading(None).hide_short_help(is_hidden)
            });
        }
    }
    command.mut_subcommands(|inner| {
        let path = format!("{path} {}", inner.get_name());
        with_page(inner, path.trim_start(), is_short)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn help(line: &str) -> String {
        let arguments = Vec::from_iter(line.split_whitespace().map(OsString::from));
        definition(!line.contains("--help"))
            .term_width(80)
            .try_get_matches_from(arguments)
            .unwrap_err()
            .to_string()
    }

    #[test]
    fn every_command_is_in_one_group_and_has_a_page() {
        let root = Cli::definition();
        for command in root.get_subcommands().filter(|command| !command.is_hide_set()) {
            let name = command.get_name();
            assert_eq!(GROUPS.iter().filter(|(_, names)| names.contains(&name)).count(), 1, "{name}");
            let inner = command.get_subcommands().map(|inner| format!("{name} {}", inner.get_name()));
            for path in inner.chain([name.to_owned()]) {
                assert!(PAGES.iter().any(|page| page.command == path), "{path}");
            }
        }
    }

    #[test]
    fn a_short_help_fits_a_screen_and_has_the_flags_of_its_page() {
        for Page { command, flags, .. } in PAGES {
            let text = help(&format!("kubemeld {command} -h"));
            assert!(
                text.lines().count() <= 60 && !text.contains("--client-key") && !text.contains("BOOL"),
                "{text}"
            );
            let (options, _) = text.split_once("Examples:").unwrap();
            for flag in flags.split_whitespace() {
                assert!(
                    options.contains(&format!("--{flag} ")) || options.contains(&format!("--{flag}[")),
                    "{flag}: {text}"
                );
            }
        }
        assert!(help("kubemeld update --help").contains("--client-key"));
    }

    #[test]
    fn every_example_is_a_valid_command_line() {
        for example in PAGES.iter().flat_map(|page| page.examples) {
            let words = ["kubemeld"].into_iter().chain(example.split(' '));
            if let Err(error) = Cli::definition().try_get_matches_from(words) {
                panic!("{example}: {error}");
            }
        }
    }
}
