//! `scripts/control-plane` leaves nothing behind, and removes nothing that it did not make.

use std::net::TcpStream;
use std::process::Command;

use crate::harness::{ControlPlane, Outcome, Sandbox, project_file};

#[test]
fn the_servers_and_their_folder_go_with_their_parent() {
    let plane = ControlPlane::start().unwrap();
    let (address, folder) = (plane.address, plane.folder().to_owned());
    assert!(TcpStream::connect(address).is_ok());
    assert!(plane.abandon().success());
    assert!(TcpStream::connect(address).is_err());
    assert!(!folder.exists());
}

#[test]
fn a_folder_with_other_files_is_left_alone() {
    let sandbox = Sandbox::new();
    let notes = sandbox.path(sandbox.file("work/notes.txt", "precious"));
    for verb in ["up", "run", "down"] {
        let output =
            Command::new(project_file("scripts/control-plane")).arg(verb).arg(sandbox.path("work")).output();
        Outcome::from(output.unwrap()).fails_with(&["work"]);
        assert!(notes.exists(), "{verb} removed it");
    }
}
