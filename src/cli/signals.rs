//! Ctrl-C and SIGTERM. The first lets requests in flight finish, and a second one ends the process.

use std::sync::Arc;

use tokio::signal::unix::{SignalKind, signal};

use super::output::Output;
use crate::base::diagnostic::Errors;
use crate::base::interrupt::{self, Interrupt};
use crate::base::{files, runtime};

/// Starts a task that handles Ctrl-C and SIGTERM for the rest of the run.
pub fn listen(interrupt: Arc<Interrupt>, output: Output) -> std::io::Result<()> {
    let mut ctrl_c = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    runtime::spawn(async move {
        let mut next_signal = async || tokio::select! { _ = ctrl_c.recv() => (), _ = terminate.recv() => () };
        next_signal().await;
        let ends_by_itself = interrupt.request();
        if ends_by_itself {
            next_signal().await;
            exit(&output, "interrupted again, without waiting for requests in flight");
        }
        let _no_more_work = tokio::select! {
            guard = interrupt.prepare_exit() => Some(guard),
            () = next_signal() => None,
        };
        exit(&output, interrupt::BEFORE_WRITING)
    });
    Ok(())
}

/// Ends the process with `message` as its error, after printing the report and removing temporary folders.
fn exit(output: &Output, message: &str) -> ! {
    output.console.clear();
    let mut errors = Errors::new(message);
    if let Err(unprinted) = output.report.print(Some(&errors)) {
        errors.add(unprinted);
    }
    output.console.errors(&errors);
    files::remove_scratch_folders();
    std::process::exit(1)
}
