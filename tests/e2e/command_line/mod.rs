//! How flags are parsed, and how kubemeld behaves on a terminal.

mod confirm_and_colour;
mod flags_and_completion;
mod habits;
