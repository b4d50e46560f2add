//! Writes to the project, for `vendor`, `init` and `env add`.

use std::path::Path;

use super::output::Output;
use crate::base::diagnostic::Result;
use crate::base::files;
use crate::external::vendor::ProjectChanges;
use crate::run::Context;

/// Makes the `changes` in the project at `root`, and says what they were. A signal waits for that.
pub fn write(changes: &ProjectChanges, root: &Path, context: &Context, output: &Output) -> Result<()> {
    context.interrupt.begin_writing_files()?;
    changes.write(root)?;
    for line in &changes.summary {
        output.console.say(line);
    }
    for path in changes.paths() {
        output.console.say(&format!("Writing {}", files::shown(path)));
    }
    for line in &changes.advice {
        output.console.say(line);
    }
    Ok(())
}
