//! Evaluates one request in a child process, which is a copy of this program.

use std::io;
use std::process::{Output, Stdio};

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};

use super::body_budget::BudgetedBody;

/// The child's exit code if the request is one that Jsonnet cannot represent.
pub const BAD_REQUEST: u8 = 65;
pub const MAX_REPLY_BYTES: usize = 64 << 20;
const MAX_MESSAGE_BYTES: usize = 256 << 10;

/// Runs a child that evaluates `file` with `body`. Each of its output streams is cut off one byte past its limit.
pub async fn evaluate(file: &str, body: BudgetedBody) -> io::Result<Output> {
    let mut arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let end_of_flags = arguments.iter().position(|word| word == "--").unwrap_or(arguments.len());
    arguments.insert(end_of_flags, format!("--answer={file}").into());
    let mut command = tokio::process::Command::new(std::env::current_exe()?);
    // Its own process group keeps a terminal's Ctrl-C from cutting it short.
    command
        .args(arguments)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .process_group(0);
    let mut child = command.spawn()?;
    let group_id = child.id().and_then(|id| id.try_into().ok());
    let mut guard = ProcessGroupGuard { group_id };
    let input = child.stdin.take();
    let writing = async move {
        if let Some(mut input) = input {
            // If the child ends before reading, its own message says why.
            let _ = input.write_all(body.as_ref()).await;
        }
    };
    let ((), stdout, stderr) = tokio::join!(
        writing,
        read_start(child.stdout.take(), MAX_REPLY_BYTES),
        read_start(child.stderr.take(), MAX_MESSAGE_BYTES)
    );
    let output = Output { status: child.wait().await?, stdout: stdout?, stderr: stderr? };
    guard.group_id = None;
    Ok(output)
}

/// Reads the first `limit + 1` bytes of `pipe`, and discards the rest so that the child does not block.
async fn read_start(pipe: Option<impl AsyncRead + Unpin>, limit: usize) -> io::Result<Vec<u8>> {
    let mut start = Vec::new();
    if let Some(mut pipe) = pipe {
        (&mut pipe).take(limit as u64 + 1).read_to_end(&mut start).await?;
        tokio::io::copy(&mut pipe, &mut tokio::io::sink()).await?;
    }
    Ok(start)
}

/// Kills the process group of an evaluation that is given up, and so any helm or kustomize that it started.
struct ProcessGroupGuard {
    /// The group to kill when this is dropped. It is `None` once the evaluation has ended by itself.
    group_id: Option<libc::pid_t>,
}

impl Drop for ProcessGroupGuard {
    fn drop(&mut self) {
        if let Some(group) = self.group_id {
            // SAFETY: killpg only sends a signal.
            unsafe { libc::killpg(group, libc::SIGKILL) };
        }
    }
}
