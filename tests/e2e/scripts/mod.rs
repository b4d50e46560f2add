//! The scripts that fetch and start the test servers.

mod control_plane;
mod server_binaries;
