//! A float in the fewest digits that read back the same, as Go's `strconv` chooses them.

use std::fmt::LowerExp;
use std::str::FromStr;

pub struct Shortest {
    sign: &'static str,
    digits: String,
    /// The power of ten of the first digit.
    pub power: i32,
}

impl Shortest {
    /// Where two spellings are equally near, Go takes the even one, which Rust does only when it is
    /// told how many digits to print.
    pub fn of<F: LowerExp + FromStr + PartialEq>(n: F) -> Self {
        let rusts = Self::read(&format!("{n:e}"));
        let even = format!("{n:.*e}", rusts.digits.len().saturating_sub(1));
        if even.parse().ok() == Some(n) { Self::read(&even) } else { rusts }
    }

    fn read(scientific: &str) -> Self {
        let (mantissa, power) = scientific.split_once('e').unwrap_or((scientific, "0"));
        Self {
            sign: if mantissa.starts_with('-') { "-" } else { "" },
            digits: mantissa.replace(['-', '.'], ""),
            power: power.parse().unwrap_or_default(),
        }
    }

    /// What stands before the `e`.
    pub fn mantissa(&self) -> String {
        self.with_point_after(1)
    }

    /// Writes the float with no exponent, however long that is.
    pub fn decimal(&self) -> String {
        let places = self.power.unsigned_abs() as usize;
        if self.power < 0 {
            format!("{}0.{}{}", self.sign, "0".repeat(places - 1), self.digits)
        } else {
            self.with_point_after(places + 1)
        }
    }

    /// Go's `%g`.
    pub fn general(&self) -> String {
        match self.power {
            -4..6 => self.decimal(),
            power => format!("{}e{power:+03}", self.mantissa()),
        }
    }

    fn with_point_after(&self, count: usize) -> String {
        match self.digits.split_at_checked(count) {
            Some((whole, fraction)) if !fraction.is_empty() => format!("{}{whole}.{fraction}", self.sign),
            _ => format!("{}{:0<count$}", self.sign, self.digits),
        }
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case(-0.0, "-0", "-0")]
    #[case(120000.0, "120000", "120000")]
    #[case(-0.00012, "-0.00012", "-0.00012")]
    #[case(0.00001, "0.00001", "1e-05")]
    #[case(1e23, "100000000000000000000000", "1e+23")]
    #[case::tie_down(701646454405997.0 + 0.25, "701646454405997.2", "7.016464544059972e+14")]
    #[case::tie_up(701646454405997.0 + 0.75, "701646454405997.8", "7.016464544059978e+14")]
    #[case::even_is_another_float(1.0 / 16777216.0, "0.00000005960464477539063", "5.960464477539063e-08")]
    fn spells_as_go_does(#[case] n: f64, #[case] decimal: &str, #[case] general: &str) {
        let shortest = Shortest::of(n);
        assert_eq!([shortest.decimal(), shortest.general()], [decimal, general]);
    }
}
