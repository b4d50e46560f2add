//! The programs that a search has found to be no environments. Some were meant to be.

use super::{Cache, Input, Sources};
use crate::base::diagnostic::Result;
use crate::jsonnet::{Dependencies, guard};

impl Sources {
    pub(super) fn report_passed_over(&self, inputs: &[(String, Input)]) -> Result<()> {
        let signs = guard::each(inputs, |cache: &mut Cache, input| self.sign_of_intent(cache, input))?;
        for ((name, _), sign) in inputs.iter().zip(signs) {
            match sign {
                Ok(Some(sign)) => self.jsonnet.notices.warn(format!("{name} is passed over, though {sign}")),
                _ => self.jsonnet.notices.explain(format!(
                    "{name} is no environment: it has no spec.json, inline Environment or `kubemeld::`"
                )),
            }
        }
        Ok(())
    }

    /// Only a program that has the words is evaluated, since the others may be anything.
    fn sign_of_intent(&self, cache: &mut Cache, input: &Input) -> Result<Option<&'static str>> {
        let options = self.clone_silently().options_for(input);
        let Some(entry) = input.program(&options.fetcher)? else { return Ok(None) };
        let words = Dependencies::of(std::slice::from_ref(&entry), &options)?;
        if words.may_be_tankas && !cache.evaluator(&options).inline_environments(&entry)?.is_empty() {
            return Ok(Some(
                "it holds inline environments; a search takes those only from a main.jsonnet, in a project with a jsonnetfile.json",
            ));
        }
        if words.may_declare && !cache.evaluator(&options).settings(&entry, &[], true)?.is_empty() {
            return Ok(Some("it has a field `kubemeld::`; move that to its top level, or name the file"));
        }
        Ok(None)
    }
}
