//! The dates and times that go-yaml recognises in an unquoted scalar.

use std::sync::LazyLock;

use regex::Regex;

/// The timestamp in `text`, if it is one, as Go spells it in JSON.
pub fn to_rfc_3339(text: &str) -> Option<String> {
    static SHAPE: LazyLock<Regex> = LazyLock::new(|| {
        let date = "(?<year>[0-9]{4})-(?<month>[0-9]{1,2})-(?<day>[0-9]{1,2})";
        let time = "(?<hour>[01]?[0-9]|2[0-3]):(?<minute>[0-5]?[0-9]):(?<second>[0-5]?[0-9])";
        let fraction = "[.,](?<fraction>[0-9]{1,9})[0-9]*";
        let zone = "Z|(?<sign>[-+])(?<hours>[01][0-9]|2[0-4]):(?<minutes>[0-5][0-9]|60)";
        Regex::new(&format!("^{date}(((?<t>[Tt])| +){time}({fraction})?(?<zone>{zone})?)?$"))
            .expect("a fixed pattern")
    });
    let parts = SHAPE.captures(text)?;
    // A `T` needs a zone, and a space allows none.
    if parts.name("t").is_some() != parts.name("zone").is_some() {
        return None;
    }
    let part = |name| parts.name(name).map_or("", |found| found.as_str());
    let number = |name| part(name).parse::<i8>().unwrap_or(0);
    let date = jiff::civil::Date::new(part("year").parse().ok()?, number("month"), number("day")).ok()?;
    let time = format!("{:02}:{:02}:{:02}", number("hour"), number("minute"), number("second"));
    let fraction = format!(".{}", part("fraction"));
    let zone = match i32::from(number("hours")) * 60 + i32::from(number("minutes")) {
        0 => "Z".into(),
        minutes => format!("{}{:02}:{:02}", part("sign"), minutes / 60, minutes % 60),
    };
    Some(format!("{date}T{time}{}{zone}", fraction.trim_end_matches(['0', '.'])))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("2024-2-29", Some("2024-02-29T00:00:00Z"))]
    #[case("2024-01-02  3:4:5,500", Some("2024-01-02T03:04:05.5Z"))]
    #[case("2024-01-02t03:04:50.0-00:00", Some("2024-01-02T03:04:50Z"))]
    #[case("2024-01-02T03:04:05.1234567891+05:60", Some("2024-01-02T03:04:05.123456789+06:00"))]
    #[case("2023-02-29", None)]
    #[case("2024-01-02T03:04:05", None)]
    #[case("2024-01-02 03:04:05Z", None)]
    fn respells_what_go_parses(#[case] text: &str, #[case] wanted: Option<&str>) {
        assert_eq!(to_rfc_3339(text).as_deref(), wanted);
    }
}
