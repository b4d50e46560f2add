//! `kubemeld export` writes environments' objects to files: `docs/tanka.md`.

mod files;
