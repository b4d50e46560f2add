//! `kubemeld history` shows an app's last runs: `docs/reference/inspecting.md`.

mod runs;
