//! Runs kubemeld with a pseudo-terminal as its input and output.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::{AsRawFd, FromRawFd};
use std::process::{Child, Command};
use std::ptr::null_mut;
use std::sync::{Arc, Mutex};

use super::{Scenario, eventually};

pub struct Terminal {
    child: Child,
    keyboard: File,
    screen: Arc<Mutex<Vec<u8>>>,
    reader: std::thread::JoinHandle<()>,
}

impl Terminal {
    pub fn start(s: &Scenario, args: &[&str], variables: &[(&str, &str)]) -> Self {
        let mut ends = [0; 2];
        // SAFETY: openpty fills in two new descriptors, which nothing else owns.
        let [keyboard, device] = unsafe {
            let [ours, theirs] = &mut ends;
            assert_eq!(libc::openpty(ours, theirs, null_mut(), null_mut(), null_mut()), 0);
            ends.map(|end| File::from_raw_fd(end))
        };
        for end in [&keyboard, &device] {
            // SAFETY: the descriptor is open. Other tests' children would otherwise keep it so.
            assert_eq!(unsafe { libc::fcntl(end.as_raw_fd(), libc::F_SETFD, libc::FD_CLOEXEC) }, 0);
        }
        let child = Command::new(env!("CARGO_BIN_EXE_kubemeld"))
            .args(args)
            .current_dir(s.sandbox.path(""))
            .env_clear()
            .envs([("HOME", s.sandbox.path("home")), ("KUBECONFIG", s.sandbox.path("kubeconfig"))])
            .env("TERM", "xterm")
            .envs(variables.iter().copied())
            .stdin(device.try_clone().unwrap())
            .stdout(device.try_clone().unwrap())
            .stderr(device)
            .spawn()
            .unwrap();
        let screen = Arc::<Mutex<Vec<u8>>>::default();
        let (mut output, shared) = (keyboard.try_clone().unwrap(), screen.clone());
        let reader = std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(count @ 1..) = output.read(&mut buffer) {
                shared.lock().unwrap().extend(&buffer[..count]);
            }
        });
        Self { child, keyboard, screen, reader }
    }

    fn text(&self) -> String {
        String::from_utf8_lossy(&self.screen.lock().unwrap()).into()
    }

    /// Gives everything printed up to the question.
    pub fn await_question(&self) -> String {
        let is_over = || self.reader.is_finished() || self.text().contains("[y/N]");
        eventually("the question", || is_over().then_some(()));
        assert!(self.text().contains("[y/N]"), "it did not ask:\n{}", self.text());
        self.text()
    }

    pub fn press(&mut self, keys: &str) {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
    }

    /// Gives everything printed.
    #[track_caller]
    pub fn exits(mut self, code: i32) -> String {
        eventually("the output to end", || self.reader.is_finished().then_some(()));
        assert_eq!(self.child.wait().unwrap().code(), Some(code), "{}", self.text());
        self.text()
    }
}
