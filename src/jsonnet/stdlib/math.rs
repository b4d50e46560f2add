//! Arithmetic that rounds as go-jsonnet's does, since the last bit shows in generated text.

use std::f64::consts::{LN_2, LN_10, PI};

use jrsonnet_evaluator::function::builtin;
use jrsonnet_evaluator::{ObjValueBuilder, Result, Val};

pub fn install(std: &mut ObjValueBuilder) {
    std.method("isEven", is_even {});
    std.method("isOdd", is_odd {});
    std.method("abs", abs {});
    std.method("clamp", clamp {});
    std.method("sum", sum {});
    std.method("pow", pow {});
    std.method("log", log {});
    std.method("log2", log2 {});
    std.method("log10", log10 {});
    std.method("deg2rad", deg2rad {});
    std.method("rad2deg", rad2deg {});
    std.method("mantissa", mantissa {});
    std.method("exponent", exponent {});
}

#[builtin]
fn is_even(x: f64) -> bool {
    x.trunc() % 2.0 == 0.0
}

#[builtin]
fn is_odd(x: f64) -> bool {
    !is_even(x)
}

/// As in go-jsonnet, `std.abs(0)` is -0, which prints with its sign.
#[builtin]
fn abs(n: f64) -> f64 {
    if n > 0.0 { n } else { -n }
}

#[builtin]
#[expect(non_snake_case, reason = "these are parameter names in Jsonnet")]
fn clamp(x: Val, minVal: Val, maxVal: Val) -> Result<Val> {
    Ok(match () {
        () if Val::try_cmp(&x, &minVal)?.is_lt() => minVal,
        () if Val::try_cmp(&x, &maxVal)?.is_gt() => maxVal,
        () => x,
    })
}

/// Rust's own sum of nothing is -0.
#[builtin]
fn sum(arr: Vec<f64>) -> f64 {
    arr.iter().fold(0.0, |total, x| total + x)
}

/// Go reaches a whole power by repeated squaring, which rounds at each step. It keeps the powers of two
/// apart meanwhile, so that only the result can overflow.
#[builtin]
pub fn pow(x: f64, n: f64) -> f64 {
    if x == 0.0 || n.abs() >= 2f64.powi(63) {
        return x.powf(n);
    }
    if n.abs() == 0.5 {
        return if n < 0.0 { 1.0 / x.sqrt() } else { x.sqrt() };
    }
    let whole = n.abs().floor() + f64::from(n.abs().fract() > 0.5);
    let mut result = if n.abs() == whole { 1.0 } else { ((n.abs() - whole) * log(x)).exp() };
    let mut twos = 0;
    let (mut square, mut square_twos) = split(x);
    let mut bits = whole as u64;
    while bits > 0 {
        if square_twos.abs() > 4096 {
            return x.powf(n);
        }
        if bits % 2 == 1 {
            result *= square;
            twos += square_twos;
        }
        let (fraction, carry) = split(square * square);
        square = fraction;
        square_twos = square_twos * 2 + carry;
        bits /= 2;
    }
    if n < 0.0 {
        result = 1.0 / result;
        twos = -twos;
    }
    // In two steps, since the whole factor may not be a float.
    result * 2f64.powi(twos / 2) * 2f64.powi(twos - twos / 2)
}

/// On amd64, Go reads a subnormal number as if it had the leading 1 of a normal one.
#[builtin]
fn log(x: f64) -> f64 {
    if x.is_subnormal() && x > 0.0 { ((f64::MIN_POSITIVE + x) / 2.0).ln() } else { x.ln() }
}

#[builtin]
fn log2(x: f64) -> f64 {
    log(x) / LN_2
}

#[builtin]
pub fn log10(x: f64) -> f64 {
    log(x) / LN_10
}

#[builtin]
fn deg2rad(x: f64) -> f64 {
    x * PI / 180.0
}

#[builtin]
fn rad2deg(x: f64) -> f64 {
    x * 180.0 / PI
}

#[builtin]
fn mantissa(x: f64) -> f64 {
    split(x).0
}

#[builtin]
fn exponent(x: f64) -> i32 {
    split(x).1
}

/// `x` as a fraction from 0.5 up to 1, and a power of two.
fn split(mut x: f64) -> (f64, i32) {
    let mut power = 0;
    while x.abs() >= 1.0 {
        x /= 2.0;
        power += 1;
    }
    while x != 0.0 && x.abs() < 0.5 {
        x *= 2.0;
        power -= 1;
    }
    (x, power)
}
