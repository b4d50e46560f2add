//! The output of `list`.

use serde_json::{Value, json};

use super::{VERSION, or_dash};
use crate::base::diagnostic::list_some;
use crate::object::origin::Origin;
use crate::observe::deployed::{Deployed, DeployedApp};
use crate::plan::app::AppId;
use crate::report::table;

/// The apps of one cluster.
pub struct ClusterApps {
    /// The server's address, if the run lists the clusters of a fleet.
    pub server: Option<String>,
    pub deployed: Deployed,
}

/// One row of the list.
struct Row<'a> {
    server: Option<&'a str>,
    id: &'a AppId,
    app: &'a DeployedApp,
}

/// A row for each app that has an object.
fn rows(clusters: &[ClusterApps]) -> impl Iterator<Item = Row<'_>> {
    clusters.iter().flat_map(|ClusterApps { server, deployed }| {
        let with_objects = deployed.apps.iter().filter(|(_, app)| !app.objects.is_empty());
        with_objects.map(|(id, app)| Row { server: server.as_deref(), id, app })
    })
}

impl Row<'_> {
    /// The tag, or else the name of the Tanka environment. Its label is a hash, and stands only for an unknown name.
    fn name(&self) -> String {
        let environment = self.app.environment_name(self.id);
        environment
            .filter(|_| matches!(self.id, AppId::TankaLabel(_)))
            .unwrap_or_else(|| self.id.value().into())
    }

    /// The word for what names the app, as the column `BY` has it.
    fn named_by(&self) -> &'static str {
        match self.id {
            AppId::Tag(_) => "tag",
            AppId::TankaLabel(_) => "tanka",
        }
    }

    fn cells(&self) -> [String; 9] {
        let app = self.app;
        let origin = app.origin.as_ref();
        [
            self.name(),
            self.named_by().into(),
            app.objects.len().to_string(),
            or_dash(Some(list_some(&Vec::from_iter(app.namespaces.iter().cloned()), 3))),
            or_dash(origin.map(|origin| origin.repo_path.to_string())),
            or_dash(origin.and_then(Origin::short_commit)),
            or_dash(app.last_write.clone()),
            or_dash(app.environment_name(self.id)),
            self.server.unwrap_or_default().into(),
        ]
    }

    fn entry(&self) -> Value {
        let app = self.app;
        let mut entry = json!({
            "name": self.id.value(),
            "by": self.named_by(),
            "objects": app.objects.len(),
            "namespaces": app.namespaces,
            "origin": app.origin.as_ref().map(origin_entry),
            "lastWrite": app.last_write,
        });
        if let Some(name) = app.environment_name(self.id) {
            entry["environment"] = name.into();
        }
        if let Some(server) = self.server {
            entry["server"] = server.into();
        }
        entry
    }
}

/// The table that `list` prints.
pub fn text(clusters: &[ClusterApps]) -> String {
    let server = if clusters.iter().any(|cluster| cluster.server.is_some()) { "SERVER" } else { "" };
    let heading =
        ["NAME", "BY", "OBJECTS", "NAMESPACES", "ORIGIN", "COMMIT", "LAST WRITE", "ENVIRONMENT", server];
    table::text([heading.map(String::from)].into_iter().chain(rows(clusters).map(|row| row.cells())))
}

/// A warning for each app whose objects have several origins. Its row shows only one, which would hide a copied tag.
pub fn mixed_origins(clusters: &[ClusterApps]) -> impl Iterator<Item = String> {
    rows(clusters).filter_map(|row| {
        let others = Vec::from_iter(row.app.other_repo_paths().into_iter().map(ToString::to_string));
        if others.is_empty() {
            return None;
        }
        Some(format!("`{}` is also on objects from {}", row.name(), list_some(&others, 3)))
    })
}

/// The report of `list -o json`, without its errors and warnings. `unseen` describes what could not be searched.
pub fn as_json(clusters: &[ClusterApps], unseen: Option<&str>) -> Value {
    let apps = Value::from_iter(rows(clusters).map(|row| row.entry()));
    json!({"version": VERSION, "deployments": apps, "unseen": unseen})
}

fn origin_entry(origin: &Origin) -> Value {
    json!({
        "repository": origin.repo_path.repository,
        "paths": origin.repo_path.paths,
        "commit": origin.commit,
        "dirty": origin.dirty,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::object::{ApiResource, Object, ObjectRef};

    #[test]
    fn the_list_matches_the_stored_sample() {
        let resource = ApiResource::guessed("apps/v1", "Deployment").into();
        let object = (ObjectRef::new(&resource, &Object::default()), Object::default());
        let app = DeployedApp {
            objects: vec![object; 2],
            namespaces: ["shop".into()].into(),
            last_write: Some("2026-01-02T03:04:05Z".into()),
            origin: serde_json::from_str(include_str!("../../../testdata/origin-v1.json")).ok(),
            ..DeployedApp::default()
        };
        let deployed = Deployed { apps: [(AppId::Tag("shop".into()), app)].into(), unseen: None };
        let report = as_json(&[ClusterApps { server: None, deployed }], None);
        assert_eq!(format!("{report:#}\n"), include_str!("../../../testdata/list-v1.json"));
    }
}
