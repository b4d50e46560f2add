//! `std.format` and `%`. Jsonnet defines them in floating-point arithmetic, so the digits are not always C's.

use jrsonnet_evaluator::function::builtin;
use jrsonnet_evaluator::typed::FromUntyped;
use jrsonnet_evaluator::val::ArrValue;
use jrsonnet_evaluator::{IStr, ObjValueBuilder, Result, Val};

use super::math::{log10, pow};
use super::strings::{character, to_string};
use crate::jsonnet::cause::plain;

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
    let (mut out, mut rest) = (String::new(), str.as_str());
    while let Some((text, after)) = rest.split_once('%') {
        rest = after;
        let code = Code::read(&mut rest, &mut next)?;
        let field = match (&named, code.key) {
            _ if code.conversion == '%' => "%".into(),
            (Some(object), Some(key)) => code.render(object.get_or_bail(key.into())?)?,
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
fn fill(with: &str, width: i32, text: &str) -> String {
    with.repeat(usize::try_from(width).unwrap_or(0).saturating_sub(text.chars().count()))
}

/// `%(key)flags width.precision conversion`
struct Code<'a> {
    key: Option<&'a str>,
    flags: &'a str,
    width: i32,
    precision: Option<i32>,
    conversion: char,
}

impl<'a> Code<'a> {
    fn read(rest: &mut &'a str, next: &mut impl FnMut() -> Result<Val>) -> Result<Self> {
        let key = rest.strip_prefix('(').and_then(|after| after.split_once(')')).map(|(key, after)| {
            *rest = after;
            key
        });
        let flags = take_while(rest, |c| "#0- +".contains(c));
        let mut size = |rest: &mut &str| -> Result<i32> {
            let size = if skip(rest, "*") {
                f64::from_untyped(next()?)?
            } else {
                take_while(rest, |c| c.is_ascii_digit()).parse().unwrap_or(0.0)
            };
            Ok(size.ceil().clamp(-1e9, 1e9) as i32)
        };
        let width = size(rest)?;
        let precision = skip(rest, ".").then(|| size(rest)).transpose()?;
        skip(rest, "hlL");
        let conversion = rest.chars().next().ok_or_else(|| plain!("the format ends inside a % code"))?;
        *rest = &rest[conversion.len_utf8()..];
        Ok(Self { key, flags, width, precision, conversion })
    }

    fn has(&self, flag: char) -> bool {
        self.flags.contains(flag)
    }

    fn render(&self, value: Val) -> Result<String> {
        match (self.conversion, value) {
            ('s', value) => Ok(to_string(value)?.to_string()),
            ('c', Val::Num(code)) => Ok(character(code.get())?.into()),
            ('c', value) => Ok(char::from_untyped(value)?.into()),
            (c, value) if "diuoxXeEfFgG".contains(c) => {
                let text = self.number(f64::from_untyped(value)?)?;
                Ok(if c.is_ascii_uppercase() { text.to_ascii_uppercase() } else { text })
            }
            _ => return Err(plain!("the format has an unknown % code; write %% for a percent sign")),
        }
    }

    fn number(&self, n: f64) -> Result<String> {
        let alternate = self.has('#');
        let precision = self.precision.unwrap_or(6);
        let whole = |n: f64, radix| digits(n.abs().floor(), radix);
        let power = if n == 0.0 { 0 } else { log10(n.abs()).floor() as i32 };
        let scientific = |precision, trailing| -> Result<String> {
            // The smallest power of ten is itself too small for a float.
            let lift = i32::from(power == -324);
            let scaled = n * pow(10.0, lift.into()) / pow(10.0, (power + lift).into());
            Ok(format!("{}e{power:+03}", decimal(scaled, precision, alternate, trailing)?))
        };
        let least = self.precision.unwrap_or(0);
        let (negative, prefix, body, least) = match self.conversion.to_ascii_lowercase() {
            'o' if alternate && n.abs() >= 1.0 => (n <= -1.0, "", format!("0{}", whole(n, 8)), least),
            'o' => (n <= -1.0, "", whole(n, 8), least),
            'x' => (n < 0.0, if alternate { "0x" } else { "" }, whole(n.floor(), 16), least),
            'f' => (n < 0.0, "", decimal(n, precision, alternate, true)?, 0),
            'e' => (n < 0.0, "", scientific(precision, true)?, 0),
            'g' if power < -4 || power >= precision => {
                (n < 0.0, "", scientific(precision - 1, alternate)?, 0)
            }
            'g' => (n < 0.0, "", decimal(n, precision - (power + 1).max(1), alternate, alternate)?, 0),
            _ => (n <= -1.0, "", whole(n, 10), least),
        };
        let sign =
            [(negative, "-"), (self.has('+'), "+"), (self.has(' '), " ")].into_iter().find(|sign| sign.0);
        let lead = format!("{}{prefix}", sign.map_or("", |sign| sign.1));
        let room = if self.has('0') && !self.has('-') { self.width - lead.len() as i32 } else { 0 };
        // Zeros are counted before the trailing ones of `%g` are dropped.
        let zeros = fill("0", room.max(least), &body);
        Ok(format!("{lead}{zeros}{}", body.replace(DROPPED, "")))
    }
}

/// Holds the place of a character that counts towards zero padding, but is not printed.
const DROPPED: &str = "_";

/// The magnitude of `n`, rounded half up to `precision` places.
fn decimal(n: f64, precision: i32, keep_point: bool, keep_zeros: bool) -> Result<String> {
    let scale = pow(10.0, precision.into());
    let scaled = n.abs() * scale + 0.5;
    if !(scaled / scale).is_finite() {
        return Err(plain!("the number is too large to format at this precision"));
    }
    let whole = digits(if n == 0.0 { 0.0 } else { (scaled / scale).floor() }, 10);
    if precision <= 0 {
        return Ok(if keep_point { whole + "." } else { whole });
    }
    let fraction = digits(scaled.floor() % scale, 10);
    let fraction = format!(".{}{fraction}", fill("0", precision, &fraction));
    let kept = if keep_zeros { &fraction } else { fraction.trim_end_matches('0').trim_end_matches('.') };
    Ok(format!("{whole}{kept}{}", DROPPED.repeat(fraction.len() - kept.len())))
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
