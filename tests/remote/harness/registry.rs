//! A real OCI registry on loopback.

use std::fs;

use serde_json::{Value, json};

use super::gate::Gate;
use super::{Daemon, Guard, Sandbox, digest_of, tool};

const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
const INDEX: &str = "application/vnd.oci.image.index.v1+json";

pub struct Registry {
    /// The address of the gate. The harness's own requests go past it.
    pub host: String,
    pub gate: Gate,
    daemon: Daemon,
    folder: Sandbox,
}

impl Registry {
    pub fn open() -> Self {
        Self::behind(Guard::Open)
    }

    /// One that admits only [`super::LOGIN`].
    pub fn private() -> Self {
        Self::behind(Guard::Basic)
    }

    pub fn behind(guard: Guard) -> Self {
        let folder = Sandbox::bare();
        let mut command = folder.isolated(tool("crane"));
        // Without an address, crane would listen on every one.
        let daemon = Daemon::start(command.args(["registry", "serve", "--address=127.0.0.1:0", "--disk=."]));
        let gate = Gate::start(&daemon.address, guard);
        Self { host: gate.address.clone(), gate, daemon, folder }
    }

    pub fn manifest(&self, repository: &str, version: &str) -> Value {
        let reply = self.daemon.request(&format!("GET /v2/{repository}/manifests/{version}"), MANIFEST, "");
        serde_json::from_str(&reply.body).unwrap()
    }

    pub fn blob(&self, descriptor: &Value) -> Vec<u8> {
        fs::read(self.folder.path(&descriptor["digest"].as_str().unwrap().replace(':', "/"))).unwrap()
    }

    fn put(&self, target: &str, media_type: &str, content: &[u8]) -> Value {
        let reply = self.daemon.request(&format!("PUT {target}"), media_type, content);
        assert_eq!(reply.status, 201, "{reply:?}");
        json!({"mediaType": media_type, "digest": digest_of(content), "size": content.len()})
    }

    fn put_blob(&self, repository: &str, media_type: &str, content: &[u8]) -> Value {
        let reply = self.daemon.request(&format!("POST /v2/{repository}/blobs/uploads/"), media_type, "");
        let location = reply.head.lines().find_map(|line| line.strip_prefix("Location: ")).unwrap();
        self.put(&format!("{location}?digest={}", digest_of(content)), media_type, content)
    }

    /// Pushes one layer, as another tool would. Gives the manifest's descriptor.
    pub fn push(&self, repository: &str, tag: &str, config: &Value, layer_type: &str, layer: &[u8]) -> Value {
        let config_type = "application/vnd.oci.image.config.v1+json";
        let manifest = json!({
            "schemaVersion": 2,
            "mediaType": MANIFEST,
            "config": self.put_blob(repository, config_type, config.to_string().as_bytes()),
            "layers": [self.put_blob(repository, layer_type, layer)],
        });
        self.put(&format!("/v2/{repository}/manifests/{tag}"), MANIFEST, manifest.to_string().as_bytes())
    }

    /// Pushes an image for each architecture, tagged with that, and their index. Gives the index's digest.
    pub fn push_image(&self, repository: &str, tag: &str, architectures: &[&str]) -> String {
        let images = architectures.iter().map(|architecture| {
            let platform = json!({"os": "linux", "architecture": architecture});
            let layer_type = "application/vnd.oci.image.layer.v1.tar";
            let mut image = self.push(repository, architecture, &platform, layer_type, &[0; 1024]);
            image["platform"] = platform;
            image
        });
        let index = json!({"schemaVersion": 2, "mediaType": INDEX, "manifests": images.collect::<Value>()});
        self.put(&format!("/v2/{repository}/manifests/{tag}"), INDEX, index.to_string().as_bytes());
        digest_of(index.to_string())
    }
}
