//! `kubemeld export` writes environments' objects to files: `docs/reference/tanka.md`.

mod files;
