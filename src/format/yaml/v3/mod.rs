//! YAML as Tanka's natives read and write it, which is with go-yaml 3.0.1 and by way of JSON.

mod order;
mod read;
#[cfg(test)]
mod tests;
mod typing;
mod write;

pub(super) use read::mapping;
pub(super) use typing::resolve;
pub use write::write;
