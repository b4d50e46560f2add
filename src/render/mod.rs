//! From input files to objects.
//!
//! [`Sources`] holds the inputs of one config, and renders them. [`opening`] turns a command line's arguments into
//! those inputs. With `--each`, [`search`] finds the files that may be environments, and [`listing`] finds the
//! environments in them. [`environments`] then renders any number of environments side by side.

pub mod changes;
mod charts;
pub mod dependencies;
mod each;
mod environment;
mod evaluation;
mod evaluator_cache;
mod filter;
pub mod inline;
mod input;
mod integers;
pub mod listing;
pub mod locate;
pub mod manifests;
pub mod opening;
pub mod overlay;
pub mod pack;
mod planned_kinds;
mod rendering;
pub mod search;
pub mod settings;
mod sources;
pub mod tanka;
mod undeclared;
pub mod unseen;

pub use charts::{ChartSummary, FindChartTarget};
pub use each::{OnSettings, environments};
pub use environment::Environment;
use evaluator_cache::EvaluatorCache;
pub use input::{Data, Input, NamedInput};
pub use listing::ListError;
pub use opening::OpenOptions;
pub use rendering::Rendering;
pub use sources::Sources;
