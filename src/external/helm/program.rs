//! Runs the program `helm`. It never gets the user's kubeconfig.

use std::env;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Seek, Write};
use std::os::fd::AsRawFd;
use std::sync::{LazyLock, OnceLock};
use std::time::Duration;

use regex::Regex;
use serde_json::Value;
use tokio::process::Command;

use super::{Chart, Release};
use crate::base::diagnostic::clip;
use crate::base::text;
use crate::external::program;
use crate::object::ApiResource;

/// The variable in which Tanka's users name the program.
const PATH_VARIABLE: &str = "TANKA_HELM_PATH";

/// The program `helm`.
#[derive(Default)]
pub struct Program {
    request_timeout: Duration,
    version: OnceLock<Result<Option<Version>, String>>,
}

/// What `helm version` says.
#[derive(Clone)]
pub struct Version {
    pub text: String,
    major: u32,
    minor: u32,
}

impl Version {
    /// The flags with which `helm template` takes its capabilities from the cluster and makes look-ups.
    /// There are none before 3.13.
    pub fn cluster_flags(&self) -> Option<&'static [&'static str]> {
        match (self.major, self.minor) {
            (4.., _) => Some(&["--dry-run=server", "--disable-openapi-validation"]),
            (3, 13..) => Some(&["--dry-run=server", "--disable-openapi-validation", "--validate"]),
            _ => None,
        }
    }
}

/// How helm reaches the relay.
#[derive(Clone, Copy)]
pub struct RelayAccess<'a> {
    pub url: &'a str,
    /// The flags that [`Version::cluster_flags`] gives.
    pub flags: &'a [&'a str],
}

/// Why helm has not rendered a chart.
pub struct Failure {
    /// What went wrong, with no value of the release in it.
    pub message: String,
    /// The kinds that the chart has rendered and that helm has not found in discovery, if that is the cause.
    pub unserved_kinds: Vec<ApiResource>,
}

impl From<String> for Failure {
    fn from(message: String) -> Self {
        Self { message, unserved_kinds: Vec::new() }
    }
}

impl Program {
    pub fn new(request_timeout: Duration) -> Self {
        Self { request_timeout, version: OnceLock::new() }
    }

    /// The program's name or path.
    pub fn name() -> OsString {
        program::named_by(PATH_VARIABLE).unwrap_or("helm".into())
    }

    /// The program's version, or `None` if it does not tell one. It is asked only once.
    pub fn version(&self) -> Result<Option<Version>, String> {
        static NUMBERS: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"v(\d+)\.(\d+)").expect("a fixed pattern"));
        let ask = || {
            let output =
                program::output_of(command().args(["version", "--short"]), "", self.request_timeout)?;
            let text = String::from_utf8_lossy(&output.ok_or_else(not_installed)?.stdout).trim().to_owned();
            let Some(found) = NUMBERS.captures(&text) else { return Ok(None) };
            let major = found[1].parse().unwrap_or_default();
            let minor = found[2].parse().unwrap_or_default();
            Ok(Some(Version { text, major, minor }))
        };
        self.version.get_or_init(ask).clone()
    }

    /// Runs `helm template`, and gives what it prints.
    ///
    /// With `--output-dir` Secrets would reach the disk, and a post-renderer would have helm 4 rewrite the YAML.
    pub fn template(
        &self,
        chart: &Chart,
        release: &Release,
        relay: Option<RelayAccess>,
    ) -> Result<String, Failure> {
        let mut helm = command();
        helm.arg("template").args(release_flags(release));
        match relay {
            Some(RelayAccess { url, flags }) => {
                helm.args(flags).env("HELM_KUBEAPISERVER", url);
                // The run's own client throttles whatever reaches the cluster.
                helm.env("HELM_BURST_LIMIT", "10000");
            }
            None => _ = helm.args(capability_flags(release)),
        }
        helm.args(["--values", "-", "--", &release.name]);
        self.run(helm, chart, &Value::Object(release.values.clone()))
    }

    /// Runs `helm show crds`, and gives the text of every file in the `crds/` of a chart and of its subcharts.
    pub fn show_crds(&self, chart: &Chart) -> Result<String, Failure> {
        let mut helm = command();
        helm.args(["show", "crds", "--"]);
        self.run(helm, chart, &Value::Null)
    }

    /// Runs helm with `password` on its standard input, and gives what it prints. No error has the password.
    pub fn run_with_input(&self, arguments: &[OsString], password: &str) -> Result<String, String> {
        let output = program::output_of(command().args(arguments), password, self.request_timeout)?;
        let output = output.ok_or_else(not_installed)?;
        if !output.status.success() {
            let stderr = program::without_logins(&String::from_utf8_lossy(&output.stderr));
            let error = stderr.find("Error: ").map_or(&*stderr, |start| &stderr[start..]);
            let error = if password.is_empty() { error.into() } else { error.replace(password, "***") };
            return Err(format!("helm failed: {}", clip(error.trim(), 1500)));
        }
        Ok(String::from_utf8_lossy(&output.stdout).into())
    }

    /// Runs `helm` with `chart` as its last argument, and `values` on its standard input.
    fn run(&self, mut helm: Command, chart: &Chart, values: &Value) -> Result<String, Failure> {
        // The archive's file must stay open until helm has run.
        let _archive = match chart {
            Chart::Archive(bytes) => {
                let file = pass_as_unnamed_file(bytes, &mut helm);
                Some(file.map_err(|error| format!("cannot pass the chart to helm: {error}"))?)
            }
            Chart::Path(path) => {
                helm.arg(path);
                None
            }
        };
        let output = program::output_of(&mut helm, &program::as_yaml(values), self.request_timeout)?;
        let output = output.ok_or_else(not_installed)?;
        if !output.status.success() {
            let stderr = String::from_utf8_lossy(&output.stderr);
            // What helm logs before its error is of no help, and may be long.
            let error = stderr.find("\nError: ").map_or(&*stderr, |start| &stderr[start..]);
            let message = program::failure(&helm, error, values);
            return Err(Failure { message, unserved_kinds: unserved_kinds_in(error) });
        }
        text::decode(&output.stdout).map_err(|cause| format!("cannot read what helm printed: {cause}").into())
    }
}

/// A command for helm that knows of no cluster.
fn command() -> Command {
    let mut helm = Command::new(Program::name());
    for (name, _) in env::vars_os() {
        if name.as_encoded_bytes().starts_with(b"HELM_KUBE") {
            helm.env_remove(name);
        }
    }
    // In a pod, client-go would find the pod's own cluster by this variable.
    helm.env_remove("KUBERNETES_SERVICE_HOST");
    helm.env_remove("HELM_DEBUG");
    helm.env("KUBECONFIG", "/dev/null");
    // With no cache, helm reads discovery again after rendering, which the relay relies on.
    helm.env("KUBECACHEDIR", "/dev/null");
    helm.env_remove("HELM_DRIVER");
    helm
}

fn not_installed() -> String {
    match program::named_by(PATH_VARIABLE) {
        Some(path) => format!("{PATH_VARIABLE} names the program `{}`, which is not found", path.display()),
        None => "a chart needs the program `helm`, which is not on PATH".into(),
    }
}

fn release_flags(release: &Release) -> Vec<String> {
    let mut flags = vec![format!("--namespace={}", release.namespace.as_deref().unwrap_or("default"))];
    if !release.skip_crds {
        flags.push("--include-crds".into());
    }
    if release.no_hooks {
        flags.push("--no-hooks".into());
    }
    if release.skip_tests {
        flags.push("--skip-tests".into());
    }
    flags
}

/// The flags that give a chart the release's version and APIs, where helm has no cluster.
fn capability_flags(release: &Release) -> Vec<String> {
    let mut flags = Vec::new();
    if let Some(version) = &release.kube_version {
        flags.push(format!("--kube-version={version}"));
    }
    for name in &release.api_versions {
        flags.push(format!("--api-versions={name}"));
    }
    flags
}

/// The kinds that helm's `error` names as unknown to the cluster. The words are those of client-go.
fn unserved_kinds_in(error: &str) -> Vec<ApiResource> {
    static NO_MATCH: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"no matches for kind "([^"]+)" in version "([^"]+)""#).expect("a fixed pattern")
    });
    NO_MATCH.captures_iter(error).map(|found| ApiResource::guessed(&found[2], &found[1])).collect()
}

/// Adds an argument that names a file with this content. It has no name on disk, so no signal can leave it behind.
fn pass_as_unnamed_file(content: &[u8], command: &mut Command) -> io::Result<File> {
    let mut file = tempfile::tempfile()?;
    file.write_all(content)?;
    file.rewind()?;
    let descriptor = file.as_raw_fd();
    command.arg(format!("/dev/fd/{descriptor}"));
    // SAFETY: fcntl is safe between fork and exec. It lets this one child keep the file open.
    unsafe {
        command.pre_exec(move || match libc::fcntl(descriptor, libc::F_SETFD, 0) {
            -1 => Err(io::Error::last_os_error()),
            _ => Ok(()),
        });
    }
    Ok(file)
}
