//! Life beside admission webhooks, controllers and other deployers: what `docs/sharing.md` describes.

mod admission;
mod autoscalers;
mod charts;
mod history;
mod reserved_fields;
mod rewrites;
mod takeover;
