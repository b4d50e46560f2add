//! `kubemeld delete` deletes a config's objects, or a tag's. `ownership` tests what it spares.

mod config;
mod tags_and_confirm;
