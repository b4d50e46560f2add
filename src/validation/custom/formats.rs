//! Checks the common values of `format` in a CRD's schema. Any other format passes.

use crate::validation::field::Field;
use crate::validation::syntax::{address, network};

pub fn check(at: &Field, format: &str) {
    let Some(text) = at.value.as_str() else { return };
    let is_date = |text: &str| text.len() == 10 && text.parse::<jiff::civil::Date>().is_ok();
    let (fits, description) = match format {
        "byte" => (text.chars().all(|c| c.is_ascii_alphanumeric() || "+/=\r\n".contains(c)), "base64"),
        "cidr" => (network(text).is_some(), "a network such as 192.0.2.0/24"),
        "date" => (is_date(text), "a date such as 2030-01-31"),
        "date-time" | "datetime" => {
            let parts = text.split_once(['T', 't']);
            let has_zone = |time: &str| time.len() > 8 && time.contains(['Z', 'z', '+', '-']);
            (
                parts.is_some_and(|(date, time)| is_date(date) && has_zone(time)),
                "a time such as 2030-01-31T12:00:00Z",
            )
        }
        // The server also takes words, as in `3 weeks`.
        "duration" => (
            text == "0" || text.contains(|c: char| c.is_ascii_digit()) && text.contains(char::is_alphabetic),
            "a duration such as 1h30m",
        ),
        "email" => (text.contains('@'), "an email address"),
        "hostname" => (!text.contains(['_', ' ', '/', ':']), "a host name"),
        "ipv4" => (address(text).is_some() && text.contains('.'), "an IPv4 address"),
        "ipv6" => (address(text).is_some() && text.contains(':'), "an IPv6 address"),
        "uri" => (text.starts_with(['/', '*']) || text.contains(':'), "an absolute URL or path"),
        "uuid" => {
            let digits = text.replace('-', "");
            (digits.len() == 32 && digits.chars().all(|c| c.is_ascii_hexdigit()), "a UUID")
        }
        _ => return,
    };
    at.reject_if(!fits, &format!("it must be {description}"));
}
