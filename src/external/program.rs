//! Runs a program that prints manifests. What goes in and out may be secret, so both go through pipes.

use std::io::ErrorKind;
use std::process::{Output, Stdio};

use serde_json::Value;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use super::External;
use crate::base::diagnostic::clip;
use crate::base::text;
use crate::format::yaml;
use crate::object::secret;

/// A program may take this many times as long as a request.
const TIMEOUT_FACTOR: u32 = 3;

impl External {
    /// What it printed, or `None` if it is not installed. Its error is scrubbed of every value in `input`.
    pub(super) fn run(&self, command: &mut Command, input: &Value) -> Result<Option<Vec<u8>>, String> {
        let name = command.as_std().get_program().display().to_string();
        match self.output_of(command, &if input.is_null() { String::new() } else { as_yaml(input) })? {
            Some(output) if !output.status.success() => {
                let message = secret::without_quotations(String::from_utf8_lossy(&output.stderr).trim());
                Err(format!("{name} failed: {}", clip(&secret::Values::within(input).scrub(&message), 1500)))
            }
            output => Ok(output.map(|output| output.stdout)),
        }
    }

    pub(super) fn output_of(&self, command: &mut Command, input: &str) -> Result<Option<Output>, String> {
        let name = command.as_std().get_program().display().to_string();
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
        kill_with_parent(command);
        let running = async {
            let mut child = command.spawn()?;
            let stdin = child.stdin.take();
            let writing = async {
                if let Some(mut stdin) = stdin {
                    // If it ends before reading, its own message says why.
                    let _ = stdin.write_all(input.as_bytes()).await;
                }
            };
            tokio::join!(writing, child.wait_with_output()).1
        };
        let limit = self.settings.timeout.saturating_mul(TIMEOUT_FACTOR);
        match super::block_on(limit, running) {
            None => Err(format!(
                "{name} timed out after {}, which is {TIMEOUT_FACTOR} times --request-timeout",
                humantime::format_duration(limit)
            )),
            Some(Err(error)) if error.kind() == ErrorKind::NotFound => Ok(None),
            Some(Err(error)) => Err(format!("cannot run {name}: {error}")),
            Some(Ok(output)) => Ok(Some(output)),
        }
    }
}

/// Elsewhere a program outlives us only until it writes.
fn kill_with_parent(command: &mut Command) {
    #[cfg(target_os = "linux")]
    // SAFETY: prctl is safe between fork and exec.
    unsafe {
        command.pre_exec(|| {
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
            Ok(())
        });
    }
}

/// JSON, less the bare characters that YAML refuses or folds.
fn as_yaml(value: &Value) -> String {
    let mut text = String::new();
    for character in value.to_string().chars() {
        match character {
            '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}' => {
                text += &format!("\\u{:04x}", u32::from(character));
            }
            _ => text.push(character),
        }
    }
    // helm loses a last line that has no end and just fills its buffer.
    text + "\n"
}

/// The documents in a program's YAML that are not empty.
pub fn documents(name: &str, output: &[u8], rules: yaml::Flavour) -> Result<Vec<Value>, String> {
    let documents =
        text::decode(output).map_err(|error| error.to_string()).and_then(|text| yaml::read_by(rules, &text));
    let mut documents = documents.map_err(|cause| format!("cannot read {name}: {cause}"))?;
    documents.retain(|document| !document.is_null());
    Ok(documents)
}
