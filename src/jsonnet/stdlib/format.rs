//! `std.format` and `%`. Jsonnet defines them in floating-point arithmetic, so the digits are not always C's.

use jrsonnet_evaluator::function::builtin;
use jrsonnet_evaluator::typed::FromUntyped;
use jrsonnet_evaluator::val::ArrValue;
use jrsonnet_evaluator::{IStr, ObjValueBuilder, Result, Val};
use serde_json::Number;

use super::manifest::text::{counting_number, long_number};
use super::math::{log10, pow};
use super::strings::{character, to_string};
use crate::jsonnet::cause::plain;
use crate::jsonnet::runtime;

pub fn install(std: &mut ObjValueBuilder) {
    std.method("format", format {});
    std.method("mod", modulo {});
}

#[builtin]
pub fn modulo(a: Val, b: Val) -> Result<Val> {
    match a {
        Val::Str(template) => format(template.into_flat(), b).map(Val::string),
        _ => Val::try_mod(&a, &b),
    }
}

#[builtin]
fn format(str: IStr, vals: Val) -> Result<String> {
    let named = vals.as_obj();
    let listed = match vals {
        Val::Arr(items) => items,
        Val::Obj(_) => ArrValue::empty(),
        single => vec![single].into(),
    };
    let mut listed = listed.iter();
    let mut next = || listed.next().unwrap_or_else(|| Err(plain!("not enough values to format")));
    let mut out = String::with_capacity(2 * str.len());
    let mut rest = str.as_str();
    while let Some((text, after)) = rest.split_once('%') {
        rest = after;
        let code = Code::read(&mut rest, &mut next)?;
        let field = match (&named, code.key) {
            _ if code.conversion == '%' => "%".into(),
            (Some(object), Some(key)) => code.render(runtime::field(object, &key.into(), true)?)?,
            (Some(_), None) => return Err(plain!("to format an object, name its fields, as in %(name)s")),
            (None, _) => code.render(next()?)?,
        };
        let padding = fill(" ", code.width, &field);
        out.extend(if code.has('-') { [text, &field, &padding] } else { [text, &padding, &field] });
    }
    if listed.len() > 0 {
        return Err(plain!("too many values to format"));
    }
    Ok(out + rest)
}

/// What brings `text` up to `width` characters.
fn fill(with: &str, width: f64, text: &str) -> String {
    if width <= 0.0 {
        return String::new();
    }
    with.repeat((width - text.chars().count() as f64).ceil().min(1e9) as usize)
}

/// `%(key)flags width.precision conversion`
struct Code<'a> {
    key: Option<&'a str>,
    flags: &'a str,
    /// A `*` may give these any number, and its fraction counts.
    width: f64,
    precision: Option<f64>,
    conversion: char,
}

impl<'a> Code<'a> {
    fn read(rest: &mut &'a str, next: &mut impl FnMut() -> Result<Val>) -> Result<Self> {
        let key = rest.strip_prefix('(').and_then(|after| after.split_once(')')).map(|(key, after)| {
            *rest = after;
            key
        });
        let flags = take_while(rest, |c| "#0- +".contains(c));
        let mut size = |rest: &mut &str| -> Result<Val> {
            if skip(rest, "*") {
                return next();
            }
            let size: f64 = take_while(rest, |c| c.is_ascii_digit()).parse().unwrap_or(0.0);
            Ok(Val::try_num(size.min(f64::MAX))?)
        };
        let width = f64::from_untyped(size(rest)?)?;
        let precision = if skip(rest, ".") { size(rest)? } else { Val::Null };
        skip(rest, "hlL");
        let conversion = rest.chars().next().ok_or_else(|| plain!("the format ends inside a % code"))?;
        *rest = &rest[conversion.len_utf8()..];
        let precision = match precision {
            Val::Null => None,
            _ if "sc%".contains(conversion) => None,
            given => Some(f64::from_untyped(given)?),
        };
        Ok(Self { key, flags, width, precision, conversion })
    }

    fn has(&self, flag: char) -> bool {
        self.flags.contains(flag)
    }

    fn render(&self, value: Val) -> Result<String> {
        match (self.conversion, value) {
            ('s', value) => Ok(to_string(value)?.as_str().into()),
            ('d', Val::Num(n))
                if self.flags.is_empty()
                    && self.precision.is_none()
                    && let Some(digits) = counting_number(n.get()) =>
            {
                Ok(digits)
            }
            ('c', Val::Num(code)) => Ok(character(code.get())?.into()),
            ('c', value) => Ok(char::from_untyped(value)?.into()),
            (c, value) if "diuoxXeEfFgG".contains(c) => self.number(f64::from_untyped(value)?),
            _ => Err(plain!("the format has an unknown % code; write %% for a percent sign")),
        }
    }

    fn number(&self, n: f64) -> Result<String> {
        let whole = |n: f64, radix| digits(n.abs().floor(), radix);
        let integer = |negative, prefix, digits: String| {
            self.padded(negative, prefix, &digits, 0.0, self.precision.unwrap_or(0.0))
        };
        let alternate = self.has('#');
        let precision = self.precision.unwrap_or(6.0);
        let power = if n == 0.0 { 0.0 } else { log10(n.abs()).floor() };
        let hexadecimal = || integer(n < 0.0, if alternate { "0x" } else { "" }, whole(n.floor(), 16));
        Ok(match self.conversion {
            'o' if alternate && n.abs() >= 1.0 => integer(n <= -1.0, "", format!("0{}", whole(n, 8))),
            'o' => integer(n <= -1.0, "", whole(n, 8)),
            'x' => hexadecimal(),
            'X' => hexadecimal().to_ascii_uppercase(),
            'f' | 'F' => self.decimal(n, precision, true, "")?,
            'e' | 'E' => self.scientific(n, power, precision, true)?,
            'g' | 'G' if power < -4.0 || power >= precision => {
                self.scientific(n, power, precision - 1.0, alternate)?
            }
            'g' | 'G' => self.decimal(n, precision - (power + 1.0).max(1.0), alternate, "")?,
            _ => integer(n <= -1.0, "", whole(n, 10)),
        })
    }

    fn scientific(&self, n: f64, power: f64, precision: f64, keep_zeros: bool) -> Result<String> {
        let letter = if self.conversion.is_ascii_uppercase() { 'E' } else { 'e' };
        self.decimal(n / pow(10.0, power), precision, keep_zeros, &format!("{letter}{:+03}", power as i32))
    }

    /// Rounds half up. A precision that is negative or not whole, as that of `%.0g` comes to, leaves a
    /// fraction in the last digit. Go prints that too, and so gives two points.
    fn decimal(&self, n: f64, precision: f64, keep_zeros: bool, suffix: &str) -> Result<String> {
        let scale = pow(10.0, precision);
        let scaled = n.abs() * scale + 0.5;
        if !(scaled / scale).is_finite() {
            return Err(plain!("the number is too large to format at this precision"));
        }
        let has_point = precision != 0.0 || self.has('#');
        // Room is left even for the zeros that `%g` drops.
        let reserved = suffix.len() as f64 + precision + f64::from(has_point);
        let whole = digits(if n == 0.0 { 0.0 } else { (scaled / scale).floor() }, 10);
        let whole = self.padded(n < 0.0, "", &whole, reserved, 0.0);
        let fraction = scaled.floor() % scale;
        if precision == 0.0 || !keep_zeros && fraction == 0.0 {
            return Ok(format!("{whole}{}{suffix}", if self.has('#') { "." } else { "" }));
        }
        let higher = if fraction < 10.0 { String::new() } else { digits((fraction / 10.0).floor(), 10) };
        let fraction =
            higher + &Number::from_f64(fraction % 10.0).as_ref().map(long_number).unwrap_or_default();
        let fraction = fill("0", precision, &fraction) + &fraction;
        Ok(format!("{whole}.{}{suffix}", if keep_zeros { &fraction } else { fraction.trim_end_matches('0') }))
    }

    /// The sign, and at least `least` digits. The `0` flag fills the width, but for what is `reserved`.
    fn padded(&self, negative: bool, prefix: &str, digits: &str, reserved: f64, least: f64) -> String {
        let sign =
            [(negative, "-"), (self.has('+'), "+"), (self.has(' '), " ")].into_iter().find(|sign| sign.0);
        let lead = format!("{}{prefix}", sign.map_or("", |sign| sign.1));
        let width = if self.has('0') && !self.has('-') { self.width } else { 0.0 };
        let zeros = fill("0", (width - reserved - lead.len() as f64).max(least), digits);
        format!("{lead}{zeros}{digits}")
    }
}

fn digits(mut n: f64, radix: u32) -> String {
    let mut reversed = Vec::new();
    while n >= 1.0 || reversed.is_empty() {
        reversed.push(char::from_digit((n % f64::from(radix)) as u32, radix).unwrap_or('0'));
        n = (n / f64::from(radix)).floor();
    }
    reversed.into_iter().rev().collect()
}

fn take_while<'a>(rest: &mut &'a str, wanted: impl Fn(char) -> bool) -> &'a str {
    let (taken, after) = rest.split_at(rest.find(|c| !wanted(c)).unwrap_or(rest.len()));
    *rest = after;
    taken
}

/// Skips one character if it is among `any`.
fn skip(rest: &mut &str, any: &str) -> bool {
    rest.strip_prefix(|c| any.contains(c)).map(|after| *rest = after).is_some()
}
