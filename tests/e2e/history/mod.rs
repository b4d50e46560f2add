//! `kubemeld history` shows an app's last runs: `docs/inventory.md`.

mod runs;
