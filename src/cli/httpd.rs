//! `kubemeld httpd`

use std::collections::HashMap;
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use super::output::Output;
use crate::base::diagnostic::{Context as _, Errors, Result};
use crate::base::text;
use crate::cli::flags::connection::duration;
use crate::format::json;
use crate::jsonnet::{Binding, ImportSource};
use crate::render::{Input, Sources};
use crate::report;
use crate::run::Context;
use crate::serve::{BAD_REQUEST, Endpoints};

#[derive(clap::Args)]
pub struct Httpd {
    /// Jsonnet functions of `request`; hooks/sync.jsonnet is served at /hooks/sync
    #[arg(value_name = "FILE", required = true)]
    files: Vec<String>,
    /// Where to listen; :8080 means every address
    #[arg(short, long, value_name = "HOST:PORT", default_value = "127.0.0.1:8080")]
    listen_addr: String,
    /// How long one evaluation may take
    #[arg(long, value_name = "DURATION", default_value = "10s", value_parser = duration)]
    timeout: Duration,
    /// Evaluate this file on standard input, as the server has a copy of itself do for each request
    #[arg(long, hide = true)]
    answer: Option<String>,
}

impl Httpd {
    pub async fn run(&self, context: &Context, output: &Output) -> Result<ExitCode> {
        if let Some(file) = &self.answer {
            return self.answer(file, context, output);
        }
        // Mistakes in flags and files are better found now than at each request.
        context.jsonnet_options()?;
        let routes = self.files_by_url_path()?;
        let console = &output.console;
        let endpoints = Endpoints { routes, timeout: self.timeout, notices: console.notices() };
        let on_listening = |address| console.prompt(&format!("Listening on http://{address}\n"));
        endpoints.serve(&self.listen_addr, on_listening).await?;
        Ok(ExitCode::SUCCESS)
    }

    /// Each file, by the URL path that it is served at. It fails if a file cannot be read, or if two have one path.
    fn files_by_url_path(&self) -> Result<HashMap<String, String>> {
        let mut files = HashMap::new();
        for file in &self.files {
            text::read_file(Path::new(file)).context(|| format!("cannot read {file}"))?;
            // Clients tidy `.` and `..` out of a URL, so a path with them could not be reached.
            let parts = file.strip_suffix(".jsonnet").unwrap_or(file).split('/');
            let path = parts.filter(|part| !["", ".", ".."].contains(part)).collect::<Vec<_>>().join("/");
            if let Some(other) = files.insert(format!("/{path}"), file.clone())
                && other != *file
            {
                return Err(Errors::new(format!("{other} and {file} would both be served at /{path}")));
            }
        }
        Ok(files)
    }

    /// Evaluates `file` on the request that standard input holds, and prints the reply.
    fn answer(&self, file: &str, context: &Context, output: &Output) -> Result<ExitCode> {
        // The server kills an evaluation that takes too long. This ends one whose server has been killed.
        // SAFETY: alarm only sets a timer.
        unsafe { libc::alarm(self.timeout.as_secs().saturating_add(5).try_into().unwrap_or(0)) };
        let body = text::read_bytes(std::io::stdin())
            .and_then(|bytes| text::decode(&bytes))
            .context(|| "cannot read the request".into())?;
        let request = match json::read(&body).context(|| "the request".into()) {
            Ok(mut values) => values.pop().unwrap_or_default(),
            Err(errors) => {
                output.console.errors(&errors);
                return Ok(BAD_REQUEST.into());
            }
        };
        let mut options = context.jsonnet_options()?;
        options.arguments.push(("request".into(), Binding::Json(request)));
        let input = Input::Jsonnet(ImportSource::file(Path::new(file)));
        let sources = Sources::new(vec![(file.into(), input)], options);
        for value in sources.values()? {
            report::print(&format!("{value}\n"))?;
        }
        Ok(ExitCode::SUCCESS)
    }
}
