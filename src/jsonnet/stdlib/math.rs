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

/// Of 0 this gives -0, which prints with its sign.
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

/// Go reaches a whole power by repeated squaring, which rounds at each step.
#[builtin]
pub fn pow(x: f64, n: f64) -> f64 {
    if n.fract() != 0.0 {
        return x.powf(n);
    }
    let (mut result, mut square, mut bits) = (1.0, x, n.abs() as u64);
    while bits > 0 {
        if bits % 2 == 1 {
            result *= square;
        }
        (square, bits) = (square * square, bits / 2);
    }
    let result = if n < 0.0 { 1.0 / result } else { result };
    if result.is_normal() { result } else { x.powf(n) }
}

#[builtin]
fn log2(x: f64) -> f64 {
    x.ln() / LN_2
}

#[builtin]
pub fn log10(x: f64) -> f64 {
    x.ln() / LN_10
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
        (x, power) = (x / 2.0, power + 1);
    }
    while x != 0.0 && x.abs() < 0.5 {
        (x, power) = (x * 2.0, power - 1);
    }
    (x, power)
}
