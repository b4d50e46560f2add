//! The formats that kubemeld reads and writes. It knows nothing of Kubernetes objects.

pub mod duration;
pub mod field_path;
pub mod json;
pub mod quantity;
pub mod regexp;
pub mod selector;
pub mod template;
pub mod yaml;
