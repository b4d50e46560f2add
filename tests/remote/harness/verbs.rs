//! What this suite does in a bare [`Sandbox`].

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use serde_json::Value;
use sha2::{Digest, Sha256};

use super::{Outcome, Sandbox, tool};

impl Sandbox {
    /// Puts real programs on PATH, which starts empty.
    pub fn install(&self, names: &[&str]) -> &Self {
        names.iter().for_each(|name| symlink(tool(name), self.path("bin").join(name)).unwrap());
        self
    }

    /// Puts a shell script on PATH.
    pub fn program(&self, name: &str, code: &str) -> &Self {
        // Were this process to write the file, another test's fork could hold it open: "text file busy".
        let write = r#"printf '#!/bin/sh\n%s\n' "$1" >"$0" && chmod +x "$0""#;
        let file = self.path("bin").join(name);
        assert!(Command::new("sh").args(["-c", write]).arg(file).arg(code).status().unwrap().success());
        self
    }

    pub fn tar(&self, arguments: &str) -> String {
        let output = Command::new("tar").current_dir(self.path("")).args(arguments.split(' ')).output();
        Outcome::from(output.unwrap()).succeeds().stdout.clone()
    }

    /// `words` are set apart by spaces.
    pub fn command(&self, words: &str) -> Command {
        let mut command = self.isolated(env!("CARGO_BIN_EXE_kubemeld"));
        command.args(words.split_whitespace());
        command
    }

    pub fn run_line(&self, words: &str) -> Outcome {
        self.command(words).output().unwrap().into()
    }

    /// Evaluates `code` as main.jsonnet, with the library bound to `k`.
    pub fn eval(&self, code: &str, flags: &str) -> Outcome {
        self.write("main.jsonnet", format!("local k = import 'kubecfg.libsonnet';\n{code}"));
        self.run_line(&format!("eval -o json main.jsonnet {flags}"))
    }

    pub fn clear_cache(&self) {
        fs::remove_dir_all(self.path("home/.cache/kubemeld")).unwrap();
    }
}

impl Outcome {
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.succeeds().stdout).unwrap_or_else(|_| panic!("expected JSON, got {self}"))
    }
}

pub fn digest_of(content: impl AsRef<[u8]>) -> String {
    format!("sha256:{}", Sha256::digest(content).iter().map(|byte| format!("{byte:02x}")).collect::<String>())
}
