//! The text form of `diff`.

use anstyle::{AnsiColor, Style};

use super::view::View;
use super::{paint, printable, unified, wants_colour};
use crate::plan::Action;

pub fn text(views: &[View]) -> String {
    let colour = wants_colour(&std::io::stdout());
    let mut out = String::new();
    for view in views {
        for (index, line) in lines(view).iter().enumerate() {
            let style = match line.chars().next() {
                _ if index < 2 => Style::new().bold(),
                Some('-') => AnsiColor::Red.on_default(),
                Some('+') => AnsiColor::Green.on_default(),
                Some('@') => AnsiColor::Cyan.on_default(),
                Some('#') => AnsiColor::Yellow.on_default(),
                _ => Style::new(),
            };
            out += &paint(line, style, colour);
            out.push('\n');
        }
    }
    out
}

/// Two header lines, remarks that start with `#`, and the hunks.
fn lines(view: &View) -> Vec<String> {
    let mut lines = vec![format!("--- live {}", view.target), format!("+++ config {}", view.target)];
    let remark = match view.action {
        Action::Create => Some("it does not exist, and will be created"),
        Action::Recreate => Some("the change is to an immutable field, so it will be deleted and recreated"),
        Action::Collect | Action::Delete => {
            Some("it has left the config, and will be deleted by garbage collection")
        }
        Action::Update => (view.before == view.after).then_some("only its last-applied record changes"),
    };
    lines.extend(remark.map(|remark| format!("# {remark}")));
    if view.unconfirmed {
        lines.push(
            "# unconfirmed: the server may undo some of this, and a dry run that would tell was refused"
                .into(),
        );
    }
    lines.extend(unified::hunks(&view.before, &view.after));
    lines.iter().map(|line| printable(line)).collect()
}
