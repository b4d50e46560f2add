//! The file of `--save-plan`: one config's plan, or a fleet's.

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::SavedPlan;
use super::saved::{FORMAT, OLD_FLEET_VERSION, VERSION};
use crate::base::diagnostic::{Context, Errors, Result};
use crate::format::selector::Labels;

/// The content of a saved plan's file.
#[derive(Serialize)]
#[serde(untagged)]
pub enum PlanFile {
    One(Box<SavedPlan>),
    Fleet(SavedFleet),
}

/// The saved plans of a run with `--each`.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SavedFleet {
    format: String,
    version: u64,
    /// The label that `--order-by` named.
    pub order_by: Option<String>,
    pub environments: Vec<SavedEnvironment>,
}

/// The saved plan of one environment of a fleet.
#[derive(Serialize, Deserialize)]
pub struct SavedEnvironment {
    pub name: String,
    pub labels: Labels,
    pub plan: SavedPlan,
}

/// The fields that tell how the rest of the file is to be read.
#[derive(Deserialize)]
struct Header {
    format: String,
    version: u64,
    /// Only a fleet's plan has a list of environments.
    environments: Option<IgnoredAny>,
}

impl PlanFile {
    pub fn of_fleet(environments: Vec<SavedEnvironment>, order_by: Option<String>) -> Self {
        Self::Fleet(SavedFleet { format: FORMAT.into(), version: VERSION, order_by, environments })
    }

    /// Parses a plan of any released version. `name` is the file's name, for errors.
    pub fn parse(name: &str, text: &str) -> Result<Self> {
        let header: Header = serde_json::from_str(text)
            .map_err(line_of)
            .context(|| format!("{name} is not a saved plan, or is damaged"))?;
        let file = match (header.format.as_str(), header.version) {
            (FORMAT, OLD_FLEET_VERSION) => serde_json::from_str(text).map(Self::Fleet),
            (FORMAT, VERSION) if header.environments.is_some() => serde_json::from_str(text).map(Self::Fleet),
            (FORMAT, 1..=VERSION) => serde_json::from_str(text).map(Self::One),
            (FORMAT, version) => {
                return Err(Errors::new(format!(
                    "the plan {name} has format version {version}, and this kubemeld reads up to version {VERSION}"
                )));
            }
            _ => return Err(Errors::new(format!("{name} is not a saved plan"))),
        };
        let checked = file.map_err(line_of).and_then(Self::checked);
        checked.context(|| format!("the plan {name} is damaged"))
    }

    /// Gives the file back, or says why one of its plans is damaged.
    fn checked(self) -> Result<Self, String> {
        match &self {
            Self::One(plan) => plan.check()?,
            Self::Fleet(fleet) => {
                for environment in &fleet.environments {
                    environment.plan.check()?;
                }
            }
        }
        Ok(self)
    }

    /// Whether a file's content is a plan of any version.
    pub fn is_saved_plan(text: &str) -> bool {
        serde_json::from_str::<Header>(text).is_ok_and(|header| header.format == FORMAT)
    }

    pub fn to_text(&self) -> Result<String> {
        let json = serde_json::to_string_pretty(self).context(|| "cannot turn the plan into JSON".into())?;
        Ok(json + "\n")
    }
}

/// Describes a parse error by its line alone, since the parser's own message may quote a Secret's value.
fn line_of(error: serde_json::Error) -> String {
    format!("line {}", error.line())
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    const FIRST: &str = include_str!("../../testdata/plan-v1.json");

    #[rstest]
    #[case(FIRST)]
    #[case(include_str!("../../testdata/plan-v2.json"))]
    #[case(include_str!("../../testdata/plan-v3.json"))]
    #[case(include_str!("../../testdata/plan-v4.json"))]
    fn a_stored_sample_opens_whole(#[case] sample: &str) {
        assert_eq!(PlanFile::parse("sample", sample).unwrap().to_text().unwrap(), sample);
    }

    #[rstest]
    #[case(FIRST, true)]
    #[case(r#"{"format": "kubemeld-plan", "version": 99}"#, true)]
    #[case(r#"{"kind": "ServiceAccount", "metadata": {"name": "kubemeld-plan"}}"#, false)]
    #[case(r#"{ format: "kubemeld-plan", version: 1 }"#, false)]
    fn only_its_header_makes_a_file_a_plan(#[case] text: &str, #[case] is_plan: bool) {
        assert_eq!(PlanFile::is_saved_plan(text), is_plan);
    }

    #[test]
    fn a_later_version_is_refused_by_name() {
        let error =
            PlanFile::parse("sample", &FIRST.replacen("\"version\": 1", "\"version\": 99", 1)).err().unwrap();
        assert!(error.to_string().contains("format version 99"));
    }
}
