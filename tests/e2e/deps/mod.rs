//! `kubemeld deps` lists imports: `docs/reference/inspecting.md`.

mod imports;
