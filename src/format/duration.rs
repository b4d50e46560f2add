//! Durations as Go writes them: `1h30m`, `1.5s`, `-2ms`.

const UNITS: [(&str, f64); 8] =
    [("ns", 1.0), ("us", 1e3), ("µs", 1e3), ("μs", 1e3), ("ms", 1e6), ("s", 1e9), ("m", 6e10), ("h", 3.6e12)];

pub fn nanos(text: &str) -> Option<i64> {
    let mut rest = text.strip_prefix(['+', '-']).unwrap_or(text);
    let mut total = 0_i64;
    let is_numeric = |c: char| c.is_ascii_digit() || c == '.';
    if rest == "0" {
        return Some(0);
    }
    loop {
        let (number, after) = rest.split_at(rest.find(|c| !is_numeric(c))?);
        let (unit, after_unit) = after.split_at(after.find(is_numeric).unwrap_or(after.len()));
        rest = after_unit;
        let (_, size) = UNITS.iter().find(|(name, _)| *name == unit)?;
        total = total.checked_add((number.parse::<f64>().ok()? * size).round() as i64)?;
        if rest.is_empty() {
            return Some(if text.starts_with('-') { -total } else { total });
        }
    }
}

#[cfg(test)]
mod tests {
    #[rstest::rstest]
    #[case("1h30m", Some(5_400_000_000_000))]
    #[case("-1.5µs", Some(-1500))]
    #[case("0", Some(0))]
    #[case("1", None)]
    #[case("1d", None)]
    #[case("h", None)]
    #[case("", None)]
    fn reads_only_gos_units(#[case] text: &str, #[case] nanos: Option<i64>) {
        assert_eq!(super::nanos(text), nanos);
    }
}
