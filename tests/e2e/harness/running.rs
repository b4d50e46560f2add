//! A run of kubemeld that a test acts on while it lasts.

use std::io::{BufRead, BufReader, Read};
use std::process::{Child, Command, Output};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

use super::{Outcome, Scenario, eventually};

pub struct Running {
    child: Child,
    stderr: Arc<Mutex<String>>,
    reader: JoinHandle<()>,
}

impl Running {
    pub fn start(scenario: &Scenario, args: &[&str]) -> Self {
        let mut child = scenario.kubemeld(args).spawn();
        let (pipe, stderr) = (child.stderr.take().unwrap(), Arc::<Mutex<String>>::default());
        let lines = stderr.clone();
        let reader = std::thread::spawn(move || {
            for line in BufReader::new(pipe).lines() {
                *lines.lock().unwrap() += &(line.unwrap() + "\n");
            }
        });
        Self { child, stderr, reader }
    }

    /// Returns once stderr has `text`. With `-vv`, that includes each request.
    #[track_caller]
    pub fn await_text(&self, text: &str) {
        eventually(text, || {
            let (ended, stderr) = (self.reader.is_finished(), self.stderr.lock().unwrap().clone());
            assert!(!ended || stderr.contains(text), "it ended without {text:?}:\n{stderr}");
            stderr.contains(text).then_some(())
        });
    }

    /// Returns once a run with `-vv` has found an object of this kind unready, and watches it.
    #[track_caller]
    pub fn await_watch(&self, plural: &str) {
        self.await_text(&format!("/{plural}?watch=true"));
    }

    pub fn has_ended(&self) -> bool {
        self.reader.is_finished()
    }

    pub fn signal(&self, name: &str) {
        let id = self.child.id().to_string();
        assert!(Command::new("sh").args(["-c", "kill -s $0 $1", name, &id]).status().unwrap().success());
    }

    pub fn kill(mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }

    /// How it ended, less the requests that `-vv` logs.
    pub fn finish(mut self) -> Outcome {
        eventually("kubemeld to end", || self.has_ended().then_some(()));
        let is_request = |line: &&str| line.split(' ').nth(1).is_some_and(|word| word.starts_with('/'));
        let stderr = self.stderr.lock().unwrap().clone();
        let lines: Vec<_> = stderr.lines().filter(|line| !is_request(line)).collect();
        let mut stdout = Vec::new();
        self.child.stdout.take().unwrap().read_to_end(&mut stdout).unwrap();
        let status = self.child.wait().unwrap();
        Output { status, stdout, stderr: lines.join("\n").into() }.into()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.child.kill().ok();
    }
}
