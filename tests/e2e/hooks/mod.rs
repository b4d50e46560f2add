//! Objects with the annotation `helm.sh/hook` run around a change: `docs/reference/hooks.md`.

mod changes;
mod events;
mod failures;
mod overlap;
mod shared_names;
