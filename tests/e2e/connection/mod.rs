//! Finding the API server, trusting it and logging in: `docs/reference/logins.md`.

mod credential_plugins;
mod flags;
mod kubeconfig;
mod login;
mod oidc;
mod proxies;
mod server_certificates;
