//! Standard error: change lines, warnings, errors and the progress bar.

use std::collections::{BTreeSet, HashSet};
use std::io::{self, Write};
use std::sync::Arc;
use std::time::Duration;

use anstyle::AnsiColor;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use parking_lot::Mutex;

use super::{environment_prefix, paint, printable, printable_message, wants_colour};
use crate::apply::Event;
use crate::base::diagnostic::{Diagnostic, Errors};
use crate::base::notice::{EnvironmentId, Notice, Notices};
use crate::object::ObjectRef;
use crate::plan::Action;

/// Prints to standard error from any thread, and keeps the progress bar below what it prints.
pub struct Console {
    verbosity: u8,
    colour: bool,
    /// The progress bar of the current phase. There is one only on a terminal.
    bar: Mutex<Option<ProgressBar>>,
    /// The objects that the current wait is still waiting for.
    pending: Mutex<BTreeSet<String>>,
    /// The text of each warning that has been printed, so that none is printed twice.
    warned: Mutex<HashSet<String>>,
    warnings: Mutex<Vec<Diagnostic>>,
}

impl Console {
    pub fn new(verbosity: u8) -> Arc<Self> {
        Arc::new(Self {
            verbosity,
            colour: wants_colour(&io::stderr()),
            bar: Mutex::default(),
            pending: Mutex::default(),
            warned: Mutex::default(),
            warnings: Mutex::default(),
        })
    }

    /// Notices that are printed on this console, as far as its verbosity allows.
    pub fn notices(self: &Arc<Self>) -> Notices {
        let console = self.clone();
        Notices::new(move |notice| console.show_notice(notice))
    }

    fn show_notice(&self, notice: Notice) {
        match notice {
            Notice::Warning(text) => self.warn(Diagnostic::new(text)),
            Notice::LocatedWarning(warning) => self.warn(warning),
            Notice::Log(text) => self.line(&printable_message(&text)),
            Notice::Decision(text) if self.verbosity >= 1 => self.line(&printable_message(&text)),
            Notice::Request(text) if self.verbosity >= 2 => self.line(&printable(&text)),
            Notice::Decision(_) | Notice::Request(_) => {}
            Notice::ProgressStarted(name, total) => self.start_bar(name, total),
            Notice::Advanced(count) => {
                if let Some(bar) = &*self.bar() {
                    bar.inc(count as u64);
                }
            }
            Notice::Awaiting(names) => {
                self.start_bar("Waiting", names.len());
                self.change_pending(|pending| *pending = names.into_iter().collect());
            }
            Notice::Ready(name) => self.change_pending(|pending| _ = pending.remove(&name)),
        }
    }

    /// Prints the line for an event of `apply`, if the event is a change to the cluster.
    pub fn event(&self, environment: Option<&EnvironmentId>, event: Event) {
        match event {
            Event::Done(action, object_ref) => self.change(environment, action, object_ref, ""),
            Event::Undone(action, object_ref) => self.change(environment, action, object_ref, " (rollback)"),
            Event::HookStarted(hook_event, action, object_ref) => {
                self.change(environment, action, object_ref, &format!(" ({hook_event} hook)"))
            }
            Event::Needless(_) | Event::Failed(_) | Event::Relocated(..) | Event::HookEnded(..) => {}
        }
    }

    /// Prints a line such as `Creating OBJECT`, which ends with `suffix`. A recreation has two lines.
    pub fn change(
        &self,
        environment: Option<&EnvironmentId>,
        action: Action,
        object_ref: &ObjectRef,
        suffix: &str,
    ) {
        let verbs: &[_] = match action {
            Action::Create | Action::Run => &["Creating"],
            Action::Update => &["Updating"],
            Action::Recreate => &["Deleting", "Creating"],
            Action::Collect => &["Garbage collecting"],
            Action::Delete => &["Deleting"],
            Action::Restore => &["Restoring"],
        };
        let prefix = environment_prefix(environment);
        for verb in verbs {
            self.line(&printable(&format!("{prefix}{verb} {object_ref}{suffix}")));
        }
    }

    /// Prints a line about a change to local files.
    pub fn say(&self, text: &str) {
        self.line(&printable(text));
    }

    pub fn errors(&self, errors: &Errors) {
        if let Some(lines) = self.errors_text(errors).strip_suffix('\n') {
            self.line(lines);
        }
    }

    /// The lines that [`Self::errors`] prints.
    pub fn errors_text(&self, errors: &Errors) -> String {
        let label = paint("error:", AnsiColor::Red.on_default().bold(), self.colour);
        errors.0.iter().map(|error| format!("{label} {}\n", printable_message(&error.to_string()))).collect()
    }

    /// Prints text that is ready to show, and adds no newline.
    pub fn prompt(&self, text: &str) {
        let _ = io::stderr().write_all(text.as_bytes());
    }

    /// Takes the progress bar away, before other output or the end.
    pub fn clear(&self) {
        if let Some(bar) = self.bar().take() {
            bar.finish_and_clear();
        }
    }

    /// The warnings that have been printed, each once.
    pub fn warnings(&self) -> Vec<Diagnostic> {
        self.warnings.lock().clone()
    }

    fn warn(&self, warning: Diagnostic) {
        let text = warning.on_one_line();
        let line = printable_message(&text);
        let is_new = self.warned.lock().insert(text);
        if is_new {
            self.warnings.lock().push(warning);
            let label = paint("warning:", AnsiColor::Yellow.on_default().bold(), self.colour);
            self.line(&format!("{label} {line}"));
        }
    }

    fn start_bar(&self, name: &'static str, total: usize) {
        self.clear();
        let bar =
            ProgressBar::with_draw_target(Some(total as u64), ProgressDrawTarget::stderr()).with_prefix(name);
        if total > 0 && !bar.is_hidden() {
            let style = ProgressStyle::with_template("{spinner} {prefix} [{bar:20}] {pos}/{len} {wide_msg}");
            bar.set_style(style.expect("a fixed template").progress_chars("=> "));
            bar.enable_steady_tick(Duration::from_millis(100));
            *self.bar() = Some(bar);
        }
    }

    /// Changes the set of awaited objects, and shows the first few that remain beside the progress bar.
    fn change_pending(&self, change: impl FnOnce(&mut BTreeSet<String>)) {
        let mut pending = self.pending.lock();
        change(&mut pending);
        if let Some(bar) = &*self.bar() {
            let total = bar.length().unwrap_or(0);
            bar.set_position(total.saturating_sub(pending.len() as u64));
            let first_names = Vec::from_iter(pending.iter().take(5).map(String::as_str));
            bar.set_message(printable(&first_names.join(", ")));
        }
    }

    fn bar(&self) -> parking_lot::MutexGuard<'_, Option<ProgressBar>> {
        self.bar.lock()
    }

    /// Prints one line above the progress bar.
    fn line(&self, text: &str) {
        // With standard error gone there is no one left to tell, and a deploy must not stop halfway.
        let write = || {
            let _ = io::stderr().write_all(format!("{text}\n").as_bytes());
        };
        match &*self.bar() {
            Some(bar) => bar.suspend(write),
            None => write(),
        }
    }
}
