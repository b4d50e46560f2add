//! Stands in for a forge's API. It keeps one pull request's comments, and answers other requests with what a test has set.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
use serde_json::{Value, json};

use crate::harness::http::{self, Request};

pub const TOKEN: &str = "forge-token";
/// The user whom the token logs in, as GitHub names them and as GitLab numbers them.
pub const BOT: (&str, u64) = ("github-actions[bot]", 42);
pub const PERSON: (&str, u64) = ("someone", 43);

const COMMENT_LISTS: [&str; 2] = ["/repos/team/shop/issues/7/comments", "/projects/9/merge_requests/7/notes"];
const COMMENT_EDITS: [&str; 2] =
    ["PATCH /repos/team/shop/issues/comments/", "PUT /projects/9/merge_requests/7/notes/"];

#[derive(Default)]
pub struct State {
    /// The reply to each request, by its method and target.
    pub replies: HashMap<String, Vec<u8>>,
    /// Each request that was answered from `replies`, with its body.
    pub requests: Vec<(String, Vec<u8>)>,
    /// A comment's id is its position.
    pub comments: Vec<Value>,
}

impl State {
    pub fn add_comment(&mut self, (login, id): (&str, u64), body: &str) {
        let position = self.comments.len();
        self.comments
            .push(json!({"id": position, "user": {"login": login}, "author": {"id": id}, "body": body}));
    }

    fn answer(&mut self, request: &Request) -> Option<Vec<u8>> {
        let is_public = request.line.starts_with("GET /releases/");
        if !is_public && *request.headers.get("authorization")? != format!("Bearer {TOKEN}") {
            return None;
        }
        if let Some(reply) = self.replies.get(&request.line) {
            self.requests.push((request.line.clone(), request.body.clone()));
            return Some(reply.clone());
        }
        self.answer_about_comments(request).map(|reply| reply.to_string().into())
    }

    fn answer_about_comments(&mut self, request: &Request) -> Option<Value> {
        let body = || serde_json::from_slice::<Value>(&request.body).unwrap()["body"].clone();
        for list in COMMENT_LISTS {
            if let Some(page) = request.line.strip_prefix(&format!("GET {list}?per_page=100&page=")) {
                let page = self.comments.chunks(100).nth(page.parse::<usize>().ok()? - 1);
                return Some(json!(page.unwrap_or_default()));
            }
            if request.line == format!("POST {list}") {
                self.add_comment(BOT, body().as_str()?);
                return Some(json!({}));
            }
        }
        let id = COMMENT_EDITS.iter().find_map(|start| request.line.strip_prefix(start))?;
        self.comments.get_mut(id.parse::<usize>().ok()?)?["body"] = body();
        Some(json!({}))
    }
}

pub struct StandIn {
    pub url: String,
    state: Arc<Mutex<State>>,
}

impl StandIn {
    pub fn start() -> Self {
        let state = Arc::<Mutex<State>>::default();
        let shared = state.clone();
        Self { url: http::serve(move |request| shared.lock().answer(request)), state }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    pub fn reply(&self, request: &str, body: impl Into<Vec<u8>>) {
        self.state().replies.insert(request.into(), body.into());
    }

    pub fn reply_json(&self, request: &str, body: Value) {
        self.reply(request, body.to_string());
    }
}
