//! What lower layers have to say while they work. `report` decides what is printed.

use std::sync::Arc;

#[derive(Clone, Debug, PartialEq)]
pub enum Notice {
    Warning(String),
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

#[derive(Clone)]
pub struct Notices(Arc<dyn Fn(Notice) + Send + Sync>);

impl Notices {
    pub fn new(receiver: impl Fn(Notice) + Send + Sync + 'static) -> Self {
        Self(Arc::new(receiver))
    }

    pub fn send(&self, notice: Notice) {
        (self.0)(notice);
    }

    pub fn warn(&self, text: impl Into<String>) {
        self.send(Notice::Warning(text.into()));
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

impl Default for Notices {
    /// Discards everything.
    fn default() -> Self {
        Self::new(drop)
    }
}
