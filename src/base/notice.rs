//! What lower layers have to say while they work. `report` decides what is printed.

use std::fmt;
use std::sync::{Arc, mpsc};

use super::diagnostic::Diagnostic;

#[derive(Clone, Debug, PartialEq)]
pub enum Notice {
    Warning(String),
    /// A warning about a place in the config.
    Doubt(Diagnostic),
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
pub struct Scope {
    pub environment: String,
    /// The address of its server, once that is known.
    pub server: Option<String>,
}

impl Scope {
    pub fn cluster(&self) -> &str {
        let server = self.server.as_deref().unwrap_or_default();
        server.strip_prefix("https://").unwrap_or(server)
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.server {
            Some(_) => write!(f, "{} at {}", self.environment, self.cluster()),
            None => f.write_str(&self.environment),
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
    pub fn within(&self, scope: &Scope) -> Self {
        let (outer, scope) = (self.clone(), Arc::new(scope.clone()));
        Self::new(move |notice| {
            let marked = |text| format!("[{scope}] {text}");
            outer.send(match notice {
                Notice::Warning(text) => Notice::Warning(marked(text)),
                Notice::Doubt(doubt) => Notice::Doubt(Diagnostic { scope: Some(scope.clone()), ..doubt }),
                Notice::Decision(text) => Notice::Decision(marked(text)),
                Notice::Request(text) => Notice::Request(marked(text)),
                Notice::Log(text) => Notice::Log(marked(text)),
                Notice::Phase(..) | Notice::Advanced(_) | Notice::Awaiting(_) | Notice::Ready(_) => return,
            });
        })
    }

    /// Notices whose warnings and explanations go on only if they are released. Progress goes on at once.
    pub fn held_back(&self) -> (Self, HeldNotices) {
        let (sender, held) = mpsc::channel();
        let outer = self.clone();
        let holding = Self::new(move |notice| match notice {
            Notice::Warning(_) | Notice::Doubt(_) | Notice::Decision(_) => _ = sender.send(notice),
            _ => outer.send(notice),
        });
        (holding, HeldNotices { held, outer: self.clone() })
    }

    pub fn send(&self, notice: Notice) {
        (self.0)(notice);
    }

    pub fn warn(&self, text: impl Into<String>) {
        self.send(Notice::Warning(text.into()));
    }

    pub fn doubt(&self, doubt: Diagnostic) {
        self.send(Notice::Doubt(doubt));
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

pub struct HeldNotices {
    held: mpsc::Receiver<Notice>,
    outer: Notices,
}

impl HeldNotices {
    pub fn release(self) {
        self.held.try_iter().for_each(|notice| self.outer.send(notice));
    }
}

impl Default for Notices {
    /// Discards everything.
    fn default() -> Self {
        Self::new(drop)
    }
}
