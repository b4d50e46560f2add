//! Runs a program that prints manifests. What goes in and out may be secret, so both go through pipes.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::process::{Output, Stdio};
use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;
use serde_json::Value;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use crate::base::diagnostic::clip;
use crate::base::text;
use crate::format::yaml;
use crate::object::secret;

/// A program may take this many times as long as a request.
const TIMEOUT_FACTOR: u32 = 3;

/// The program that the environment `variable` names, if it is set and not empty.
pub fn named_by(variable: &str) -> Option<OsString> {
    std::env::var_os(variable).filter(|path| !path.is_empty())
}

/// The error for a `command` that has failed and said `stderr`. Every value of its `input` is masked.
pub fn failure(command: &Command, stderr: &str, input: &Value) -> String {
    let message = secret::without_quotations(stderr.trim());
    let message = secret::Values::within(input).scrub(&message);
    format!("{} failed: {}", program_name(command), clip(&message, 1500))
}

/// What a program has said, without the login of any URL in it.
pub fn without_logins(message: &str) -> String {
    static LOGIN: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(https?|oci)://[^/\s]*@").expect("a fixed pattern"));
    LOGIN.replace_all(message, "$1://").into()
}

/// Runs `command` with `input` on its standard input.
/// Gives its output even if it fails, or `None` if it is not installed.
pub fn output_of(
    command: &mut Command,
    input: &str,
    request_timeout: Duration,
) -> Result<Option<Output>, String> {
    let name = program_name(command);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    kill_with_parent(command);
    let running = async {
        let mut child = command.spawn()?;
        let stdin = child.stdin.take();
        let writing = async {
            if let Some(mut stdin) = stdin {
                // If the program ends before reading, its own message says why.
                let _ = stdin.write_all(input.as_bytes()).await;
            }
        };
        let ((), output) = tokio::join!(writing, child.wait_with_output());
        output
    };
    let limit = request_timeout.saturating_mul(TIMEOUT_FACTOR);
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

fn program_name(command: &Command) -> String {
    command.as_std().get_program().display().to_string()
}

/// On Linux, has the program killed when this process ends. Elsewhere it lives on only until it writes.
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

/// Writes `value` as JSON, with escapes for the characters that YAML refuses or folds.
pub fn as_yaml(value: &Value) -> String {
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

/// Parses a program's YAML, and gives the documents that are not empty. `name` names the output in an error.
pub fn documents(name: &str, output: &[u8], rules: yaml::Flavour) -> Result<Vec<Value>, String> {
    let cannot_read = |cause: String| format!("cannot read {name}: {cause}");
    let text = text::decode(output).map_err(|error| cannot_read(error.to_string()))?;
    let mut documents = yaml::read_by(rules, &text).map_err(cannot_read)?;
    documents.retain(|document| !document.is_null());
    Ok(documents)
}
