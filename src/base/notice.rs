//! What lower layers have to say while they work. `report` decides what is printed.

use std::fmt;
use std::sync::{Arc, mpsc};

use super::diagnostic::Diagnostic;

/// Something that a lower layer reports while it works.
#[derive(Clone, Debug, PartialEq)]
pub enum Notice {
    Warning(String),
    /// A warning about an object or field of the config.
    LocatedWarning(Diagnostic),
    /// Why something was or was not done, for `-v`.
    Decision(String),
    /// An HTTP request and its outcome, for `-vv`.
    Request(String),
    /// A message from `std.trace`, or a line of a server's log. It is always printed.
    Log(String),
    /// A phase of the progress bar starts, with this name and this many objects.
    ProgressStarted(&'static str, usize),
    /// This many more objects of the current phase are done.
    Advanced(usize),
    /// A wait for these objects starts.
    Awaiting(Vec<String>),
    /// One of the awaited objects is ready.
    Ready(String),
}

/// The environment that something is about, where a run has many.
#[derive(Clone, Debug, PartialEq)]
pub struct EnvironmentId {
    pub name: String,
    /// The address of the environment's API server, once that is known.
    pub server: Option<String>,
}

impl EnvironmentId {
    /// The server's address without `https://`. It is empty while the server is not known.
    pub fn cluster(&self) -> &str {
        let server = self.server.as_deref().unwrap_or_default();
        server.strip_prefix("https://").unwrap_or(server)
    }
}

impl fmt::Display for EnvironmentId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.server {
            Some(_) => write!(f, "{} at {}", self.name, self.cluster()),
            None => f.write_str(&self.name),
        }
    }
}

/// A handle that passes each notice to a receiver, from any thread.
#[derive(Clone)]
pub struct Notices(Arc<dyn Fn(Notice) + Send + Sync>);

impl Notices {
    pub fn new(receiver: impl Fn(Notice) + Send + Sync + 'static) -> Self {
        Self(Arc::new(receiver))
    }

    /// Notices whose texts name `environment`. Progress is dropped, since many environments would share one bar.
    pub fn within(&self, environment: &EnvironmentId) -> Self {
        let parent = self.clone();
        let environment = Arc::new(environment.clone());
        Self::new(move |notice| {
            let prefixed = |text| format!("[{environment}] {text}");
            let notice = match notice {
                Notice::Warning(text) => Notice::Warning(prefixed(text)),
                Notice::LocatedWarning(warning) => {
                    Notice::LocatedWarning(Diagnostic { environment: Some(environment.clone()), ..warning })
                }
                Notice::Decision(text) => Notice::Decision(prefixed(text)),
                Notice::Request(text) => Notice::Request(prefixed(text)),
                Notice::Log(text) => Notice::Log(prefixed(text)),
                Notice::ProgressStarted(..)
                | Notice::Advanced(_)
                | Notice::Awaiting(_)
                | Notice::Ready(_) => return,
            };
            parent.send(notice);
        })
    }

    /// Notices that hold back warnings and decisions until [`DeferredNotices::release`]. The rest is passed on at once.
    pub fn deferred(&self) -> (Self, DeferredNotices) {
        let (sender, deferred) = mpsc::channel();
        let parent = self.clone();
        let deferring = Self::new(move |notice| match notice {
            Notice::Warning(_) | Notice::LocatedWarning(_) | Notice::Decision(_) => _ = sender.send(notice),
            _ => parent.send(notice),
        });
        (deferring, DeferredNotices { deferred, parent: self.clone() })
    }

    pub fn send(&self, notice: Notice) {
        (self.0)(notice);
    }

    pub fn warn(&self, text: impl Into<String>) {
        self.send(Notice::Warning(text.into()));
    }

    /// Sends a warning about an object or field of the config.
    pub fn warn_at(&self, warning: Diagnostic) {
        self.send(Notice::LocatedWarning(warning));
    }

    /// Sends a line that is printed at any verbosity.
    pub fn log(&self, text: impl Into<String>) {
        self.send(Notice::Log(text.into()));
    }

    pub fn start_progress(&self, name: &'static str, total: usize) {
        self.send(Notice::ProgressStarted(name, total));
    }

    /// Takes the progress bar away.
    pub fn end_progress(&self) {
        self.start_progress("", 0);
    }

    /// Moves the progress bar on by `count` objects.
    pub fn advance(&self, count: usize) {
        self.send(Notice::Advanced(count));
    }

    /// Says why something was or was not done, for `-v`.
    pub fn explain(&self, text: impl Into<String>) {
        self.send(Notice::Decision(text.into()));
    }
}

/// The notices that [`Notices::deferred`] has held back. They are discarded unless they are released.
pub struct DeferredNotices {
    deferred: mpsc::Receiver<Notice>,
    parent: Notices,
}

impl DeferredNotices {
    pub fn release(self) {
        for notice in self.deferred.try_iter() {
            self.parent.send(notice);
        }
    }
}

impl Default for Notices {
    /// The default receiver discards every notice.
    fn default() -> Self {
        Self::new(drop)
    }
}
