//! The file of `--save-plan`: one config's plan, or a fleet's.

use serde::{Deserialize, Serialize};

use super::SavedPlan;
use super::saved::{FLEET_VERSION, FORMAT, VERSION};
use crate::base::diagnostic::{Context, Failure, Result};
use crate::format::selector::Labels;

#[derive(Serialize)]
#[serde(untagged)]
pub enum PlanFile {
    One(Box<SavedPlan>),
    Fleet(SavedFleet),
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SavedFleet {
    format: String,
    version: u64,
    /// The label that `--order-by` named.
    pub order_by: Option<String>,
    pub environments: Vec<SavedEnvironment>,
}

#[derive(Serialize, Deserialize)]
pub struct SavedEnvironment {
    pub name: String,
    pub labels: Labels,
    pub plan: SavedPlan,
}

impl PlanFile {
    pub fn of_fleet(environments: Vec<SavedEnvironment>, order_by: Option<String>) -> Self {
        Self::Fleet(SavedFleet { format: FORMAT.into(), version: FLEET_VERSION, order_by, environments })
    }

    pub fn parse(name: &str, text: &str) -> Result<Self> {
        #[derive(Deserialize)]
        struct Header {
            format: String,
            version: u64,
        }
        // The parser's own message may quote a Secret's value.
        let place = |error: serde_json::Error| format!("line {}", error.line());
        let header: Header = serde_json::from_str(text)
            .map_err(place)
            .context(|| format!("{name} is not a saved plan, or is damaged"))?;
        let file = match (header.format.as_str(), header.version) {
            (FORMAT, 1..=VERSION) => serde_json::from_str(text).map(Self::One),
            (FORMAT, FLEET_VERSION) => serde_json::from_str(text).map(Self::Fleet),
            (FORMAT, version) => {
                return Err(Failure::new(format!(
                    "the plan {name} has format version {version}, and this kubemeld reads up to version {FLEET_VERSION}"
                )));
            }
            _ => return Err(Failure::new(format!("{name} is not a saved plan"))),
        };
        file.map_err(place).and_then(Self::checked).context(|| format!("the plan {name} is damaged"))
    }

    fn checked(self) -> Result<Self, String> {
        match &self {
            Self::One(plan) => plan.check()?,
            Self::Fleet(fleet) => {
                fleet.environments.iter().try_for_each(|environment| environment.plan.check())?
            }
        }
        Ok(self)
    }

    /// Whether a file's content is a plan of any version, whole or not.
    pub fn is_one(text: &str) -> bool {
        text.contains(&format!("\"{FORMAT}\""))
    }

    pub fn to_text(&self) -> String {
        serde_json::to_string_pretty(self).unwrap_or_default() + "\n"
    }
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
    fn a_stored_sample_opens_whole(#[case] sample: &str) {
        assert_eq!(PlanFile::parse("sample", sample).unwrap().to_text(), sample);
    }

    #[test]
    fn a_later_version_is_refused_by_name() {
        let error =
            PlanFile::parse("sample", &FIRST.replacen("\"version\": 1", "\"version\": 99", 1)).err().unwrap();
        assert!(error.to_string().contains("format version 99"));
    }
}
