//! `kubemeld version`

use crate::base::diagnostic::Result;
use crate::report;

pub fn run() -> Result<()> {
    report::print(concat!(
        "kubemeld version: ",
        env!("CARGO_PKG_VERSION"),
        "\njsonnet version: jrsonnet 0.5.0-pre98\n"
    ))
}
