//! `kubemeld deps` lists imports: `docs/reviewing.md`.

mod imports;
