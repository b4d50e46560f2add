//! The flags that commands share. They keep kubecfg's and kubectl's names and spellings.

pub mod connection;
pub mod execution;
pub mod input;
pub mod planning;

use clap::ArgAction;

/// The flags that every command takes, before or after its name.
#[derive(clap::Args)]
pub struct Global {
    /// Explain decisions; given twice, also log each request
    #[arg(short, long, action = ArgAction::Count)]
    pub verbose: u8,
    /// Accepted for kubecfg's sake; no feature needs it
    #[arg(long)]
    alpha: bool,
    #[command(flatten)]
    pub jsonnet: input::JsonnetFlags,
    #[command(flatten)]
    pub connection: connection::ConnectionFlags,
}
