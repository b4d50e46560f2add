//! The GitHub action, the GitLab template and their scripts: `docs/reference/pipelines.md`.
//!
//! The cluster is real. [`stand_in`] answers for the forge, and [`github`] and [`gitlab`] play the runners.

mod github;
mod gitlab;
mod install_and_publish;
mod plan_and_apply;
mod project;
mod stand_in;
