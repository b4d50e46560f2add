//! No secret value leaves through a report, an error or a file that others can read: `docs/reference/secrets.md`.

mod exported_files;
mod file_formats;
mod kustomizations;
mod masking;
mod messages;
mod sops;
