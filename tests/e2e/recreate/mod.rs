//! Changes to immutable fields, and recreating an object to make them: `docs/reference/merge.md`.

mod causes;
mod filled_in;
mod force;
mod immutable_fields;
