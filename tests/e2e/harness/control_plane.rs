//! A real etcd and kube-apiserver, through `scripts/control-plane`.

use std::io::{BufRead, BufReader};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{LazyLock, OnceLock};

use super::{Proxy, project_file};

pub struct ControlPlane {
    pub address: SocketAddr,
    folder: PathBuf,
    /// Runs until its standard input closes, which happens however this process ends.
    script: Child,
}

impl ControlPlane {
    /// The one that all tests share, started on first use.
    pub fn shared() -> &'static Self {
        // Keeping the failure stops every later test from trying, slowly, again.
        static SHARED: OnceLock<Option<ControlPlane>> = OnceLock::new();
        SHARED.get_or_init(Self::start).as_ref().expect("scripts/control-plane failed: see its output above")
    }

    /// The one that has kube-controller-manager, started on first use.
    pub fn with_controllers() -> &'static Self {
        static PLANE: OnceLock<Option<ControlPlane>> = OnceLock::new();
        let plane = PLANE.get_or_init(|| Self::start_with(&["--controllers"]));
        plane.as_ref().expect("scripts/control-plane failed: see its output above")
    }

    pub fn start() -> Option<Self> {
        Self::start_with(&[])
    }

    fn start_with(flags: &[&str]) -> Option<Self> {
        let folder = tempfile::Builder::new().prefix("kubemeld-e2e.").tempdir().unwrap();
        let mut script = Command::new(project_file("scripts/control-plane"))
            .arg("run")
            .arg(folder.path())
            .args(flags)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let Some(Ok(kubeconfig)) = BufReader::new(script.stdout.take().unwrap()).lines().next() else {
            script.wait().unwrap();
            return None;
        };
        let kubeconfig = std::fs::read_to_string(kubeconfig).unwrap();
        let address = kubeconfig.split_whitespace().find_map(|word| word.strip_prefix("https://"));
        Some(Self { address: address.unwrap().parse().unwrap(), folder: folder.keep(), script })
    }

    /// Does what the end of this process would do.
    pub fn abandon(mut self) -> ExitStatus {
        drop(self.script.stdin.take());
        self.script.wait().unwrap()
    }

    /// Another cluster, for the tests of a run that goes to two.
    pub fn second() -> &'static Self {
        static SECOND: LazyLock<ControlPlane> = LazyLock::new(|| ControlPlane::start().unwrap());
        &SECOND
    }

    pub fn url(&self) -> String {
        format!("https://{}", self.address)
    }

    /// Its files are listed at the top of `scripts/control-plane`.
    pub fn folder(&self) -> &Path {
        &self.folder
    }
}

impl Proxy {
    /// One to the shared control plane.
    pub fn start() -> Self {
        Self::to(ControlPlane::shared().address)
    }
}
