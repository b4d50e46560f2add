//! Webhooks, CRDs and APIServices.

use super::field::{Field, PORTS, unique};
use super::syntax::*;
use super::{Rule, rule};
use crate::format::regexp;

const WEBHOOK: &[&str] =
    &["admissionregistration.MutatingWebhook", "admissionregistration.ValidatingWebhook"];
const CRD: &[&str] = &["apiextensions.CustomResourceDefinition"];

/// Checks that the object's name is the value of the field `first`, a dot and `spec.group`.
fn name_joins<'a>(at: &Field<'a>, first: &'a str) {
    let name = at.at("metadata.name");
    let start = at.at(first).text();
    let group = at.at("spec.group").text();
    name.reject_if(
        name.text() != format!("{start}.{group}"),
        &format!("it must be {first}, a dot and spec.group"),
    );
}

/// Checks the structural part of a CRD's schema, which says what is stored.
fn structural(schema: &Field) {
    let is_open = ["x-kubernetes-int-or-string", "x-kubernetes-preserve-unknown-fields"]
        .iter()
        .any(|flag| schema.value[flag] == true);
    let kind = schema.at("type");
    kind.reject_if(kind.is_blank() && !is_open, "it is required in a structural schema");
    kind.among(&["array", "boolean", "integer", "number", "object", "string"]);
    if kind.text() == "array" {
        schema.at("items").present();
    }
    schema.at("uniqueItems").forbidden("in a CRD; use x-kubernetes-list-type: set");
    if !schema.at("properties").is_blank() && schema.value["additionalProperties"] != true {
        schema.at("additionalProperties").absent("together with properties");
    }
    let default = schema.at("default");
    let choices = schema.at("enum");
    let is_unlisted = default.value.is_string()
        && !choices.is_blank()
        && choices.items().all(|one| one.value != default.value);
    let is_text = ["", "string"].contains(&kind.text());
    default.reject_if(is_unlisted || default.value.is_string() && !is_text, "it does not fit its own schema");
    let looks_around =
        ["(?!", "(?=", "(?<!", "(?<="].iter().any(|part| schema.at("pattern").text().contains(part));
    schema.at("pattern").reject_if(
        looks_around && regexp::compile(schema.at("pattern").text()).is_err(),
        "Go's regular expressions cannot look ahead or behind",
    );
    let keys = schema.at("x-kubernetes-list-map-keys");
    schema.at("x-kubernetes-list-type").among(&["atomic", "map", "set"]);
    if schema.at("x-kubernetes-list-type").text() == "map" {
        let is_property = |key: &Field| schema.value["items"]["properties"].get(key.text()).is_some();
        keys.required()
            .items()
            .for_each(|key| key.reject_if(!is_property(&key), "the entries have no such property"));
    }
    for (_, property) in schema.at("properties").entries() {
        if property.value.is_object() {
            structural(&property);
        } else {
            property.reject("it must be a schema");
        }
    }
    for child in [schema.at("items"), schema.at("additionalProperties")] {
        if child.value.is_object() {
            structural(&child);
        }
    }
}

pub const RULES: &[Rule] = &[
    rule(
        "webhook-name",
        &[
            "admissionregistration.MutatingWebhookConfiguration",
            "admissionregistration.ValidatingWebhookConfiguration",
        ],
        |at| {
            for name in at.at("webhooks").items().map(|webhook| webhook.at("name")) {
                let is_domain = (SUBDOMAIN.accepts)(name.text()) && name.text().split('.').count() >= 3;
                name.reject_if(!is_domain, "it must be a lower-case domain of at least three parts");
            }
            unique(at.at("webhooks").items(), "name");
        },
    ),
    rule("webhook-terms", WEBHOOK, |at| {
        at.at("sideEffects").required().among(&["None", "NoneOnDryRun"]);
        at.at("timeoutSeconds").within(1..=30);
        let versions = at.at("admissionReviewVersions");
        versions.reject_if(
            !versions.items().any(|one| ["v1", "v1beta1"].contains(&one.text())),
            "it must include v1 or v1beta1",
        );
    }),
    rule("webhook-address", WEBHOOK, |at| {
        let client = at.at("clientConfig");
        client.one_of(&["service", "url"]);
        let url = client.at("url");
        url.reject_if(
            url.is_set() && !url.text().to_lowercase().starts_with("https://"),
            "it must start with https://",
        );
        if client.at("service").is_set() {
            ["service.name", "service.namespace"]
                .into_iter()
                .for_each(|field| _ = client.at(field).required());
        }
        client.at("service.port").within(PORTS);
        client.at("service.path").is(ABSOLUTE_PATH);
    }),
    rule("webhook-rule", &["admissionregistration.RuleWithOperations"], |at| {
        for field in ["apiGroups", "apiVersions", "operations"] {
            let list = at.at(field);
            let has_more = list.required().items().any(|one| one.text() == "*") && list.items().count() > 1;
            list.reject_if(has_more, "`*` must stand alone");
        }
        at.all(&["apiVersions", "operations", "resources"]).for_each(|one| _ = one.required());
        at.at("resources").required();
        at.at("scope").among(&["*", "Cluster", "Namespaced"]);
    }),
    rule("definition-name", CRD, |at| {
        name_joins(at, "spec.names.plural");
        let group = at.at("spec.group");
        group.is(SUBDOMAIN);
        group.reject_if(!group.text().contains('.'), "it must be a domain with a dot");
        let names = [at.at("spec.names.plural"), at.at("spec.names.singular")];
        names
            .into_iter()
            .chain(at.all(&["spec.names.categories", "spec.names.shortNames"]))
            .for_each(|name| name.is(SERVICE_NAME));
        let kind = at.at("spec.names.kind");
        kind.reject_if(
            !(SERVICE_NAME.accepts)(&kind.text().to_lowercase()),
            "it must be letters, digits and `-`, starting with a letter",
        );
        at.at("spec.scope").required().among(&["Cluster", "Namespaced"]);
    }),
    rule("definition-versions", CRD, |at| {
        let versions = at.at("spec.versions");
        let stored = versions.items().filter(|version| version.at("storage").is_true()).count();
        versions.reject_if(stored != 1, "exactly one must have storage: true");
        versions.items().for_each(|version| version.at("name").required().is(SERVICE_NAME));
        unique(versions.items(), "name");
    }),
    rule("definition-schema", &["apiextensions.CustomResourceDefinitionVersion"], |at| {
        let schema = at.at("schema.openAPIV3Schema");
        if schema.present().value.is_object() {
            structural(&schema);
        }
    }),
    rule("definition-approval", CRD, |at| {
        let group = format!(".{}", at.at("spec.group").text());
        if group.ends_with(".k8s.io") || group.ends_with(".kubernetes.io") {
            at.at("metadata.annotations").key("api-approved.kubernetes.io").required();
        }
    }),
    rule("printer-column", &["apiextensions.CustomResourceColumnDefinition"], |at| {
        at.at("jsonPath").reject_if(!at.at("jsonPath").text().starts_with('.'), "it must start with a dot");
        at.at("type").among(&["boolean", "date", "integer", "number", "string"]);
    }),
    rule("api-service", &["apiregistration.APIService"], |at| {
        name_joins(at, "spec.version");
        if at.at("spec.service").is_set() {
            ["spec.service.name", "spec.service.namespace"]
                .into_iter()
                .for_each(|field| _ = at.at(field).required());
        }
        at.at("spec.groupPriorityMinimum").present().within(1..=20000);
        at.at("spec.versionPriority").present().within(1..=1000);
    }),
];
