//! What lower layers have to say while they work. `report` decides what is printed.

use std::fmt;
use std::sync::{Arc, mpsc};

use super::diagnostic::Diagnostic;

#[derive(Clone, Debug, PartialEq)]
pub enum Notice {
    Warning(String),
    /// A warning about a place in the config.
    LocatedWarning(Diagnostic),
    /// Why something was or was not done, for `-v`.
    Decision(String),
    /// An HTTP request and its outcome, for `-vv`.
    Request(String),
    /// Always printed: a message from `std.trace`, or a line of a server's log.
    Log(String),
    /// A phase starts, with this many objects to get through.
    Phase(&'static str, usize),
    /// This many more are through.
    Advanced(usize),
    /// A wait for these objects starts.
    Awaiting(Vec<String>),
    /// One of them is through.
    Ready(String),
}

/// The environment that something is about, where a run has many.
#[derive(Clone, Debug, PartialEq)]
pub struct EnvironmentId {
    pub name: String,
    /// The address of its server, once that is known.
    pub server: Option<String>,
}

impl EnvironmentId {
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

#[derive(Clone)]
pub struct Notices(Arc<dyn Fn(Notice) + Send + Sync>);

impl Notices {
    pub fn new(receiver: impl Fn(Notice) + Send + Sync + 'static) -> Self {
        Self(Arc::new(receiver))
    }

    /// The same, with each text marked as being about `scope`. Progress is dropped, since many would share one bar.
    pub fn within(&self, environment: &EnvironmentId) -> Self {
        let (parent, environment) = (self.clone(), Arc::new(environment.clone()));
        Self::new(move |notice| {
            let prefixed = |text| format!("[{environment}] {text}");
            parent.send(match notice {
                Notice::Warning(text) => Notice::Warning(prefixed(text)),
                Notice::LocatedWarning(warning) => {
                    Notice::LocatedWarning(Diagnostic { environment: Some(environment.clone()), ..warning })
                }
                Notice::Decision(text) => Notice::Decision(prefixed(text)),
                Notice::Request(text) => Notice::Request(prefixed(text)),
                Notice::Log(text) => Notice::Log(prefixed(text)),
                Notice::Phase(..) | Notice::Advanced(_) | Notice::Awaiting(_) | Notice::Ready(_) => return,
            });
        })
    }

    /// Notices whose warnings and explanations go on only if they are released. Progress goes on at once.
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

    pub fn warn_at(&self, warning: Diagnostic) {
        self.send(Notice::LocatedWarning(warning));
    }

    pub fn log(&self, text: impl Into<String>) {
        self.send(Notice::Log(text.into()));
    }

    pub fn start_phase(&self, name: &'static str, total: usize) {
        self.send(Notice::Phase(name, total));
    }

    pub fn advance(&self, count: usize) {
        self.send(Notice::Advanced(count));
    }

    pub fn explain(&self, text: impl Into<String>) {
        self.send(Notice::Decision(text.into()));
    }
}

pub struct DeferredNotices {
    deferred: mpsc::Receiver<Notice>,
    parent: Notices,
}

impl DeferredNotices {
    pub fn release(self) {
        self.deferred.try_iter().for_each(|notice| self.parent.send(notice));
    }
}

impl Default for Notices {
    /// Discards everything.
    fn default() -> Self {
        Self::new(drop)
    }
}
