//! `scripts/server-binaries`, on a machine with no conda and a loopback server for Kubernetes' releases.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;
use std::sync::mpsc::{self, Receiver};
use std::thread;

use sha2::{Digest, Sha512};

use crate::harness::{Outcome, Sandbox, project_file};

const BINARIES: [&str; 3] = ["etcd", "kube-apiserver", "kubectl"];
const PROGRAMS: &str =
    "bash curl cut dirname grep gzip ln mkdir mktemp readlink rm sha512sum shasum tar tr uname";

/// A copy of the script, beside sums that pin an archive of stand-in binaries.
struct Machine {
    sandbox: Sandbox,
    url: String,
    downloads: Receiver<String>,
}

impl Machine {
    /// The server answers with whatever `in_transit` makes of the pinned archive.
    fn new(in_transit: fn(Vec<u8>) -> Vec<u8>) -> Self {
        let sandbox = Sandbox::new();
        let archive = archive(&sandbox);
        let sum: String = Sha512::digest(&archive).iter().map(|byte| format!("{byte:02x}")).collect();
        let pins = fs::read_to_string(project_file("scripts/server-binaries.sha512")).unwrap();
        let pins: String = pins.lines().map(|line| format!("{sum}{}\n", &line[sum.len()..])).collect();
        sandbox.file("server-binaries.sha512", pins);
        sandbox.file("server-binaries", fs::read(project_file("scripts/server-binaries")).unwrap());

        fs::create_dir(sandbox.path("bin")).unwrap();
        let path = std::env::var_os("PATH").unwrap();
        for program in PROGRAMS.split(' ') {
            if let Some(found) =
                std::env::split_paths(&path).map(|dir| dir.join(program)).find(|file| file.exists())
            {
                symlink(found, sandbox.path("bin").join(program)).unwrap();
            }
        }
        let (url, downloads) = serve(in_transit(archive));
        Self { sandbox, url, downloads }
    }

    fn script(&self) -> Command {
        let mut command = Command::new(self.sandbox.path("bin/bash"));
        command.arg(self.sandbox.path("server-binaries")).env_clear();
        command.env("PATH", self.sandbox.path("bin")).env("HOME", self.sandbox.path("home"));
        command.env("KUBEMELD_ENVTEST_URL", &self.url);
        command
    }

    fn cache_entries(&self) -> usize {
        fs::read_dir(self.sandbox.path("home/.cache/kubemeld-servers")).unwrap().count()
    }
}

fn archive(sandbox: &Sandbox) -> Vec<u8> {
    for name in BINARIES {
        sandbox.file(&format!("controller-tools/envtest/{name}"), name);
    }
    let pack = "chmod +x controller-tools/envtest/* && tar -czf release.tar.gz controller-tools";
    run(Command::new("sh").args(["-c", pack]).current_dir(sandbox.path(""))).succeeds();
    fs::read(sandbox.path("release.tar.gz")).unwrap()
}

/// Gives its address, and the request line of each download.
fn serve(body: Vec<u8>) -> (String, Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        for mut stream in listener.incoming().map(Result::unwrap) {
            let lines = BufReader::new(&stream).lines().map(Result::unwrap);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            sender.send(head[0].clone()).unwrap();
            write!(stream, "HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n", body.len()).unwrap();
            stream.write_all(&body).unwrap();
        }
    });
    (url, receiver)
}

fn run(command: &mut Command) -> Outcome {
    command.output().unwrap().into()
}

#[track_caller]
fn assert_prints_the_binaries(outcome: &Outcome) {
    let folder = Path::new(outcome.succeeds().stdout.trim_end());
    for name in BINARIES {
        assert_eq!(fs::read_to_string(folder.join(name)).unwrap(), name);
    }
}

#[test]
fn an_archive_with_the_right_sum_is_downloaded_once() {
    let machine = Machine::new(|archive| archive);
    assert_prints_the_binaries(&run(&mut machine.script()));
    assert_prints_the_binaries(&run(&mut machine.script()));
    let downloads: Vec<_> = machine.downloads.try_iter().collect();
    assert_eq!(downloads.len(), 1);
    assert!(downloads[0].starts_with("GET /envtest-v1.34.1/envtest-v1.34.1-"), "{downloads:?}");
}

#[test]
fn an_archive_with_the_wrong_sum_is_refused_and_not_kept() {
    // Still an archive that tar would unpack.
    let machine = Machine::new(|archive| [archive, vec![0; 512]].concat());
    assert_eq!(run(&mut machine.script()).fails_with(&["SHA-512"]).stdout, "");
    assert_eq!(machine.cache_entries(), 0);
}

#[test]
fn runs_at_the_same_time_all_succeed_and_keep_one_copy() {
    let machine = Machine::new(|archive| archive);
    thread::scope(|scope| {
        for mut script in (0..4).map(|_| machine.script()) {
            scope.spawn(move || assert_prints_the_binaries(&run(&mut script)));
        }
    });
    // The copy, and the link that publishes it.
    assert_eq!(machine.cache_entries(), 2);
}

#[test]
fn a_damaged_cache_is_filled_again() {
    let machine = Machine::new(|archive| archive);
    let first = run(&mut machine.script());
    fs::remove_file(Path::new(first.succeeds().stdout.trim_end()).join("etcd")).unwrap();
    assert_prints_the_binaries(&run(&mut machine.script()));
}

#[test]
fn the_users_own_binaries_come_first_and_must_be_complete() {
    let machine = Machine::new(|archive| archive);
    let own = machine.sandbox.path("controller-tools/envtest");
    let outcome = run(machine.script().env("KUBEBUILDER_ASSETS", &own));
    assert_eq!(Path::new(outcome.succeeds().stdout.trim_end()), own);

    fs::remove_file(own.join("kubectl")).unwrap();
    run(machine.script().env("KUBEBUILDER_ASSETS", &own)).fails_with(&["KUBEBUILDER_ASSETS", "kubectl"]);
    assert_eq!(machine.downloads.try_iter().count(), 0);
}

#[test]
fn a_version_without_a_pinned_sum_is_not_downloaded() {
    let machine = Machine::new(|archive| archive);
    run(machine.script().env("KUBEMELD_KUBERNETES_VERSION", "1.29.4")).fails_with(&["1.29.4", "pinned"]);
    assert_eq!(machine.downloads.try_iter().count(), 0);
}
