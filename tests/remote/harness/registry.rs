//! A real OCI registry on loopback.

use std::fs;

use serde_json::{Value, json};

use super::{Daemon, Project, digest_of, eventually, on_path};

const SWITCH: &str = "KUBEMELD_SKIP_REGISTRY_TESTS";
const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
const INDEX: &str = "application/vnd.oci.image.index.v1+json";
pub const LOGIN: (&str, &str) = ("ann", "sesame");
const HTPASSWD: &str = "ann:$2b$04$abcdefghijklmnopqrstuuinwY/tkBVrn3xrxQI/TgnMHhkvl85RW\n";

pub struct Registry {
    pub host: String,
    daemon: Daemon,
    folder: Project,
}

impl Registry {
    /// `None` only if the user has turned the registry tests off.
    pub fn open() -> Option<Self> {
        Self::start(false)
    }

    /// One that admits only [`LOGIN`].
    pub fn private() -> Option<Self> {
        Self::start(true)
    }

    fn start(is_private: bool) -> Option<Self> {
        if std::env::var(SWITCH).is_ok_and(|value| value == "1") {
            return None;
        }
        let program = on_path("docker-registry").or_else(|| on_path("registry")).unwrap_or_else(|| {
            panic!(
                "this test needs CNCF Distribution's `docker-registry` or `registry` on PATH. Install it, as \
                 with `apt-get install docker-registry`, or set {SWITCH}=1 to turn the registry tests off."
            )
        });
        let folder = Project::new();
        let mut config = json!({
            "version": "0.1",
            "storage": {"filesystem": {"rootdirectory": folder.path("store")}},
            "http": {"addr": "127.0.0.1:0"},
        });
        if is_private {
            config["auth"] = json!({"htpasswd": {"realm": "test", "path": folder.path("htpasswd")}});
        }
        folder.file("htpasswd", HTPASSWD).file("config.yml", config.to_string());
        let mut command = folder.isolated(program);
        let daemon = Daemon::start(command.args(["serve", "config.yml"]).env("OTEL_TRACES_EXPORTER", "none"));
        Some(Self { host: daemon.address.clone(), daemon, folder })
    }

    pub fn manifest(&self, repository: &str, version: &str) -> Value {
        let reply = self.daemon.request(&format!("GET /v2/{repository}/manifests/{version}"), MANIFEST, "");
        serde_json::from_str(&reply.body).unwrap()
    }

    fn stored(digest: &str) -> String {
        format!("store/docker/registry/v2/blobs/sha256/{}/{}/data", &digest[7..9], &digest[7..])
    }

    pub fn blob(&self, descriptor: &Value) -> Vec<u8> {
        fs::read(self.folder.path(&Self::stored(descriptor["digest"].as_str().unwrap()))).unwrap()
    }

    /// Changes what is served under a digest, as a failing disk would.
    pub fn damage(&self, digest: &str, change: impl Fn(&mut Vec<u8>)) {
        let mut content = self.blob(&json!({"digest": digest}));
        change(&mut content);
        self.folder.file(&Self::stored(digest), content);
    }

    fn put(&self, target: &str, media_type: &str, content: &[u8]) -> Value {
        let reply = self.daemon.request(&format!("PUT {target}"), media_type, content);
        assert_eq!(reply.status, 201, "{reply:?}");
        json!({"mediaType": media_type, "digest": digest_of(content), "size": content.len()})
    }

    fn put_blob(&self, repository: &str, media_type: &str, content: &[u8]) -> Value {
        let reply = self.daemon.request(&format!("POST /v2/{repository}/blobs/uploads/"), media_type, "");
        let location = reply.head.lines().find_map(|line| line.strip_prefix("Location: ")).unwrap();
        self.put(&format!("{location}&digest={}", digest_of(content)), media_type, content)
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

    /// How many of kubemeld's requests had `part` in their path.
    pub fn requests(&self, part: &str) -> usize {
        // The log trails the replies, so wait for a later request to show in it.
        let marker = format!("/marker-{}", fastrand::u64(..));
        self.daemon.request(&format!("GET {marker}"), MANIFEST, "");
        let log =
            eventually("the registry's log", || Some(self.daemon.log()).filter(|log| log.contains(&marker)));
        let accesses =
            log.lines().filter(|line| line.starts_with("127.0.0.1 ") && line.contains("kubemeld/"));
        accesses.filter(|line| line.contains(part)).count()
    }
}
