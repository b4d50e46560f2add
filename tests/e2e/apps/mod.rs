//! An app has one run at a time, never goes backwards, and knows what it has: `docs/reference/apps.md`.

mod inventory;
mod lock;
mod older_commits;
mod random_schedules;
mod renaming;
mod restricted_users;
mod retiring;
