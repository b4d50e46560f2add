//! A blocking JSON client for a control plane, as a user whom the audit log leaves out.

use std::collections::HashMap;
use std::sync::{LazyLock, Mutex};

use kube::config::{KubeConfigOptions, Kubeconfig};
use serde_json::Value;
use tokio::runtime::Runtime;

use super::{ControlPlane, Edit};

pub static API: LazyLock<Api> = LazyLock::new(|| Api::connect(ControlPlane::shared()));
pub(super) static API_WITH_CONTROLLERS: LazyLock<Api> =
    LazyLock::new(|| Api::connect(ControlPlane::with_controllers()));

pub struct Api {
    runtime: Runtime,
    client: kube::Client,
    /// Discovery's entries, by apiVersion and kind.
    resources: Mutex<HashMap<(String, String), Value>>,
}

#[derive(Debug)]
pub struct Reply {
    pub code: u16,
    pub body: Value,
}

impl Reply {
    #[track_caller]
    pub fn accepted(self) -> Value {
        assert!(self.code < 300, "the server answered {}: {}", self.code, self.body["message"]);
        self.body
    }
}

impl Api {
    fn connect(plane: &ControlPlane) -> Self {
        let kubeconfig = Kubeconfig::read_from(plane.folder().join("kubeconfig")).unwrap();
        let options = KubeConfigOptions { context: Some("other".into()), ..Default::default() };
        let runtime = Runtime::new().unwrap();
        let client = runtime.block_on(async {
            let mut config = kube::Config::from_custom_kubeconfig(kubeconfig, &options).await.unwrap();
            config.proxy_url = None;
            kube::Client::try_from(config).unwrap()
        });
        Self { runtime, client, resources: Mutex::default() }
    }

    /// A PATCH is a JSON patch if its body is an array, and otherwise a merge patch.
    pub fn send(&self, method: &str, path: &str, body: Option<&Value>) -> Reply {
        let content_type = match (method, body) {
            ("PATCH", Some(Value::Array(_))) => "application/json-patch+json",
            ("PATCH", _) => "application/merge-patch+json",
            _ => "application/json",
        };
        let request = http::Request::builder()
            .method(method)
            .uri(path)
            .header("Content-Type", content_type)
            // The server takes the name in managedFields from this.
            .header("User-Agent", "other-writer")
            .body(body.map(|body| body.to_string().into_bytes()).unwrap_or_default().into())
            .unwrap();
        self.runtime.block_on(async {
            let response = self.client.send(request).await.unwrap();
            let code = response.status().as_u16();
            let bytes = response.into_body().collect_bytes().await.unwrap();
            Reply { code, body: serde_json::from_slice(&bytes).unwrap_or_default() }
        })
    }

    /// Where objects like this one are created, unless the server lacks their kind.
    pub fn list_url(&self, object: &Value, default_namespace: &str) -> Option<String> {
        let version = object.text("/apiVersion");
        let root = if version == "v1" { "/api/v1".to_owned() } else { format!("/apis/{version}") };
        let key = (version.to_owned(), object.text("/kind").to_owned());
        let known = self.resources.lock().unwrap().get(&key).cloned();
        let resource = known.or_else(|| {
            let listed = self.send("GET", &root, None).body;
            let mut resources = listed["resources"].as_array()?.iter();
            resources.find(|entry| entry["kind"] == key.1 && !entry.text("/name").contains('/')).cloned()
        })?;
        self.resources.lock().unwrap().insert(key, resource.clone());

        let plural = resource.text("/name");
        if resource["namespaced"] == false {
            return Some(format!("{root}/{plural}"));
        }
        let namespace = object["metadata"]["namespace"].as_str().unwrap_or(default_namespace);
        Some(format!("{root}/namespaces/{namespace}/{plural}"))
    }
}

/// Of the test server.
pub fn minor_version() -> u32 {
    API.send("GET", "/version", None).accepted().text("/minor").parse().unwrap()
}
