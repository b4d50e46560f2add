//! Kubernetes quantities, compared by value: `0.5` is `500m`, and `1024Mi` is `1Gi`.

use serde_json::Value;

/// `digits × 10^exponent`, with no trailing zero in `digits`, so equal values are equal structs.
#[derive(Debug, PartialEq, Eq)]
pub struct Quantity {
    digits: i128,
    exponent: i32,
}

impl Quantity {
    pub fn from_json(value: &Value) -> Option<Self> {
        match value {
            Value::String(text) => Self::parse(text.trim()),
            Value::Number(number) => Self::parse(&number.to_string()),
            _ => None,
        }
    }

    /// Rounds the quantity away from zero, to a multiple of `10^power`.
    pub fn rounded_up(self, power: i32) -> Self {
        if self.exponent >= power || self.digits == 0 {
            return self;
        }
        // The last digit is never zero, so something is always cut off.
        let kept = 10_i128.checked_pow(power.abs_diff(self.exponent)).map_or(0, |unit| self.digits / unit);
        Self::parse(&format!("{}e{power}", kept + self.digits.signum())).unwrap_or(self)
    }

    /// Gives the quantity in billionths, rounded towards zero, or `None` if it is too large.
    pub fn nanos(&self) -> Option<i128> {
        let places = self.exponent.checked_add(9)?;
        let factor = 10_i128.checked_pow(places.unsigned_abs())?;
        if places < 0 { Some(self.digits / factor) } else { self.digits.checked_mul(factor) }
    }

    fn parse(text: &str) -> Option<Self> {
        let is_numeric = |c: char| c.is_ascii_digit() || "+-.".contains(c);
        let (number, suffix) = text.split_at(text.find(|c| !is_numeric(c)).unwrap_or(text.len()));
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        if fraction.contains(['+', '-']) || text.is_empty() {
            return None;
        }
        let (factor, power) = scale(suffix)?;
        // The server takes a bare unit for 0.
        let zero = if number.contains(|c: char| c.is_ascii_digit()) { "" } else { "0" };
        let mut digits = format!("{whole}{fraction}{zero}").parse::<i128>().ok()?.checked_mul(factor)?;
        let mut exponent = power.checked_sub(fraction.len().try_into().ok()?)?;
        if digits == 0 {
            exponent = 0;
        }
        while digits != 0 && digits % 10 == 0 {
            digits /= 10;
            exponent = exponent.checked_add(1)?;
        }
        Some(Self { digits, exponent })
    }
}

/// A suffix as a factor and a power of ten.
fn scale(suffix: &str) -> Option<(i128, i32)> {
    const BINARY: [&str; 7] = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
    const DECIMAL: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
    if let Some(rank) = BINARY.iter().position(|unit| *unit == suffix) {
        return Some((1 << (10 * rank), 0));
    }
    if let Some(rank) = DECIMAL.iter().position(|unit| *unit == suffix) {
        return Some((1, 3 * rank as i32 - 9));
    }
    Some((1, suffix.strip_prefix(['e', 'E'])?.parse().ok()?))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    #[rstest]
    #[case(json!(0.5), "500m", true)]
    #[case(json!(1), "1000m", true)]
    #[case(json!("1024Mi"), "1Gi", true)]
    #[case(json!("1.5Gi"), "1536Mi", true)]
    #[case(json!("1e3"), "1k", true)]
    #[case(json!("1E"), "1E18", true)]
    #[case(json!(".1"), "100m", true)]
    #[case(json!(1e-7), "100n", true)]
    #[case(json!("0Mi"), "-0", true)]
    #[case(json!("1G"), "1Gi", false)]
    #[case(json!("1m"), "1M", false)]
    #[case(json!("-1"), "1", false)]
    fn compares_by_value(#[case] left: Value, #[case] right: &str, #[case] equal: bool) {
        let left = Quantity::from_json(&left).unwrap();
        assert_eq!(left == Quantity::parse(right).unwrap(), equal);
    }

    #[rstest]
    #[case("0.3333333", -3, "334m")]
    #[case("0.0001", -3, "1m")]
    #[case("-0.0011", -3, "-2m")]
    #[case("1e-60", -9, "1n")]
    #[case("250m", -3, "250m")]
    #[case("0", -3, "0")]
    fn rounds_away_from_zero(#[case] exact: &str, #[case] power: i32, #[case] rounded: &str) {
        assert_eq!(Quantity::parse(exact).map(|exact| exact.rounded_up(power)), Quantity::parse(rounded));
    }

    #[rstest]
    fn refuses_other_text(
        #[values("", "MiB", "1GB", "1K", "1 Gi", "1.2.3", ".-1", "1e99999999999")] text: &str,
    ) {
        assert_eq!(Quantity::parse(text), None);
    }
}
