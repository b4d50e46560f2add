//! Objects with the annotation `helm.sh/hook` run around a change: `docs/hooks.md`.

mod events;
mod failures;
mod overlap;
