//! Changes to immutable fields, and recreating an object to make them: `docs/lifecycle.md`.

mod causes;
mod filled_in;
mod force;
mod immutable_fields;
