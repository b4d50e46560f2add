//! A folder in which kubemeld runs, cut off from the developer's environment, home and cluster.

use std::borrow::Borrow;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;

use serde_json::Value;
use tempfile::TempDir;

use super::Outcome;
use super::waiting::TIMEOUT;

/// The absolute path of a file in the checkout.
pub fn project_file(path: &str) -> String {
    format!("{}/{path}", env!("CARGO_MANIFEST_DIR"))
}

pub struct Sandbox {
    folder: TempDir,
    /// The value of PATH.
    programs: OsString,
}

impl Sandbox {
    pub fn new() -> Self {
        let sandbox = Self { folder: TempDir::new().unwrap(), programs: std::env::var_os("PATH").unwrap() };
        fs::create_dir(sandbox.path("home")).unwrap();
        sandbox
    }

    /// PATH is its own empty folder `bin`, and temporary files go to its `tmp`.
    pub fn bare() -> Self {
        let mut sandbox = Self::new();
        for folder in ["bin", "tmp"] {
            fs::create_dir(sandbox.path(folder)).unwrap();
        }
        sandbox.programs = sandbox.path("bin").into();
        sandbox
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Writes a file and gives back its name, to be used as an argument.
    pub fn file<'a>(&self, name: &'a str, content: impl AsRef<[u8]>) -> &'a str {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        name
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        self.file(name, content);
        self
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Writes the objects to `app.jsonnet`, as an array.
    pub fn config(&self, objects: impl IntoIterator<Item: Borrow<Value>>) -> &'static str {
        let array: Value = objects.into_iter().map(|object| object.borrow().clone()).collect();
        self.file("app.jsonnet", format!("{array:#}"))
    }

    pub fn isolated(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(&self.folder)
            .env_clear()
            .env("HOME", self.path("home"))
            .env("PATH", &self.programs);
        command
            .envs(Some(self.path("tmp")).filter(|folder| folder.exists()).map(|folder| ("TMPDIR", folder)));
        command
    }

    pub fn kubemeld(&self, args: &[&str]) -> Invocation {
        let mut command = self.isolated(env!("CARGO_BIN_EXE_kubemeld"));
        command.args(args);
        Invocation { command, stdin: Vec::new() }
    }

    pub fn run(&self, args: &[&str]) -> Outcome {
        self.kubemeld(args).run()
    }

    /// `show -o json`, to be finished with [`Invocation::objects`] or [`Invocation::names`].
    pub fn show(&self, args: &[&str]) -> Invocation {
        self.kubemeld(&["show", "-o", "json"]).args(args)
    }
}

/// A run of kubemeld that has not started yet.
#[must_use]
pub struct Invocation {
    command: Command,
    stdin: Vec<u8>,
}

impl Invocation {
    pub fn args(mut self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.command.args(args);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn stdin(mut self, content: impl Into<Vec<u8>>) -> Self {
        self.stdin = content.into();
        self
    }

    /// Starts it with its output piped, for a test that interferes with the run.
    pub fn spawn(mut self) -> Child {
        self.command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = self.command.spawn().unwrap();
        let mut pipe = child.stdin.take().unwrap();
        // It is free to exit without reading.
        std::thread::spawn(move || pipe.write_all(&self.stdin).ok());
        child
    }

    pub fn run(self) -> Outcome {
        let child = self.spawn();
        let id = child.id().to_string();
        let (sender, receiver) = mpsc::channel();
        std::thread::spawn(move || sender.send(child.wait_with_output().unwrap()).ok());
        let Ok(output) = receiver.recv_timeout(TIMEOUT) else {
            Command::new("sh").args(["-c", "kill -KILL $0", &id]).status().unwrap();
            panic!("kubemeld hung");
        };
        output.into()
    }

    /// The JSON documents that a successful run prints.
    #[track_caller]
    pub fn objects(self) -> Vec<Value> {
        let outcome = self.run();
        let json: String = outcome.succeeds().stdout.lines().filter(|line| *line != "---").collect();
        serde_json::Deserializer::from_str(&json).into_iter().map(Result::unwrap).collect()
    }

    #[track_caller]
    pub fn names(self) -> Vec<Value> {
        self.objects().iter().map(|object| object["metadata"]["name"].clone()).collect()
    }
}
