//! A Secret whose value no output may hold.

use serde_json::Value;

use super::Edit;
use super::objects::{base64, secret};

/// Every value of [`login`] starts with this. Its length keeps its base64 a prefix too.
pub const PASSWORD: &str = "swordfish";

pub fn login(suffix: &str) -> Value {
    secret("login").with("/stringData/password", format!("{PASSWORD}{suffix}"))
}

#[track_caller]
pub fn assert_no_password(text: &str) {
    assert!(!text.contains(PASSWORD) && !text.contains(&base64(PASSWORD)), "a Secret's value is in:\n{text}");
}
