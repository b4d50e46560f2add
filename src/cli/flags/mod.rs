//! The flags that commands share. They keep kubecfg's and kubectl's names and spellings.

pub mod connection;
pub mod execution;
pub mod fleet;
pub mod input;
pub mod new_environment;
pub mod offline;
pub mod planning;
pub mod subject;

use clap::ArgAction;

use crate::report::Colour;

/// The flags that every command takes, before or after its name.
#[derive(clap::Args)]
pub struct Global {
    /// Explain decisions; given twice, also log each request
    #[arg(short, long, action = ArgAction::Count)]
    pub verbose: u8,
    /// When to colour the output
    #[arg(long, value_name = "WHEN", default_value = "auto")]
    pub color: Colour,
    /// Accepted for kubecfg's sake; no feature needs it
    #[arg(long)]
    alpha: bool,
    #[command(flatten)]
    pub jsonnet: input::JsonnetFlags,
    #[command(flatten)]
    pub connection: connection::ConnectionFlags,
}

/// Parses the value of `--name`. An empty one is a variable that was not set, and must not stand for every environment.
pub fn environment_name(text: &str) -> Result<String, &'static str> {
    if text.trim().is_empty() {
        return Err("a name cannot be empty; leave the flag out to give none");
    }
    Ok(text.into())
}

/// An object as the command line names it, such as `deployment/web`.
#[derive(Clone)]
pub struct KindAndName {
    /// The kind in any spelling that kubectl takes.
    pub kind: String,
    pub name: String,
}

/// Parses an argument `KIND/NAME`.
pub fn kind_and_name(text: &str) -> Result<KindAndName, &'static str> {
    match text.split_once('/') {
        Some((kind, name)) if !kind.is_empty() && !name.is_empty() => {
            Ok(KindAndName { kind: kind.into(), name: name.into() })
        }
        _ => Err("expected KIND/NAME, such as deployment/web"),
    }
}
