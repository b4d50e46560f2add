//! Finds three constructs that jrsonnet evaluates its own way, and routes each through a function
//! of ours (see `stdlib/operators.rs`). jrsonnet has no hook for this, so it is done on tokens.
//!
//! | written | evaluated |
//! |---|---|
//! | `[e for …]` | `[e for _ in __lazily__() for …]` |
//! | `for … for x in xs` | `for … for x in assert __true__; xs` |
//! | `f(x) tailstrict` | `__tail__(function(_) f(x) tailstrict)` |
//! | `a % b` | `__percent__(a, b)` |

use std::collections::HashMap;

use crate::jsonnet::scan::{Token, tokens};

const LAZILY: &str = "for __unused__ in __lazily__() ";
const RECOMPUTE: &str = " assert __true__; ";
const TAIL: &str = " __tail__(";
const PERCENT: &str = " __percent__(";
const DEFER: &str = "function(__unused__) ";
const CLOSE: &str = " /*__close__*/)";
const HIDE: &str = " /*__hide__ ";
const COMMA: &str = " __hide__*/,";

/// Everything that may be inserted.
pub const ADDITIONS: [&str; 8] = [LAZILY, RECOMPUTE, TAIL, PERCENT, DEFER, CLOSE, HIDE, COMMA];

/// What to write around each token, by the token's offset.
#[derive(Default)]
pub struct Wrapping {
    before: HashMap<usize, Vec<&'static str>>,
    after: HashMap<usize, Vec<&'static str>>,
}

impl Wrapping {
    pub fn before(&self, token: usize) -> impl Iterator<Item = &'static str> {
        self.before.get(&token).into_iter().flatten().rev().copied()
    }

    pub fn after(&self, token: usize) -> impl Iterator<Item = &'static str> {
        self.after.get(&token).into_iter().flatten().copied()
    }

    /// Inner constructs end first, so each call encloses the earlier ones.
    fn enclose(&mut self, first: usize, opening: &'static str, last: usize, closing: &'static str) {
        self.before.entry(first).or_default().push(opening);
        self.after.entry(last).or_default().push(closing);
    }

    fn note_loop(&mut self, level: &mut Level, word: &str, at: usize) {
        match word {
            "for" if level.is_array && level.loops == 0 => self.before.entry(at).or_default().push(LAZILY),
            // jrsonnet takes a range that uses only inner loops' variables for a constant, and computes
            // it once, from the wrong variables. One that also uses an outer name is safe.
            "in" if level.awaits_in && level.loops > 1 => self.after.entry(at).or_default().push(RECOMPUTE),
            _ => {}
        }
        level.awaits_in = word == "for";
        level.loops += usize::from(level.awaits_in);
    }

    /// Wraps the `%` whose right operand ended with the token at `last`.
    fn finish_percent(&mut self, level: &mut Level, last: usize) {
        if let (Some(sign), Some(first), true) = (level.percent.take(), level.product, level.after_operand) {
            self.enclose(sign, HIDE, sign, COMMA);
            self.enclose(first, PERCENT, last, CLOSE);
        }
    }
}

/// The state inside one pair of brackets. Offsets are those of tokens.
#[derive(Default)]
struct Level {
    holds_parameters: bool,
    is_array: bool,
    loops: usize,
    /// Whether the next `in` belongs to a `for`.
    awaits_in: bool,
    /// Whether the last token could end an expression.
    after_operand: bool,
    /// Where the current operand starts, with its calls, indexes and fields.
    operand: usize,
    /// Where the current run of `*`, `/` and `%` starts.
    product: Option<usize>,
    /// A `%` whose right operand is being read.
    percent: Option<usize>,
}

impl Level {
    fn start_operand(&mut self, at: usize) {
        self.operand = at;
        self.product.get_or_insert(at);
    }
}

pub fn plan(code: &str) -> Wrapping {
    let mut wrapping = Wrapping::default();
    let (mut level, mut outer) = (Level::default(), Vec::new());
    let (mut last, mut last_text) = (0, "");
    for (token, range) in
        tokens(code).filter(|(token, _)| !matches!(token, Token::Blank | Token::BlockComment))
    {
        let (at, text) = (range.start, &code[range]);
        match text {
            "(" | "[" | "{" => {
                let holds_parameters = last_text == "function";
                if !level.after_operand && !holds_parameters {
                    level.start_operand(at);
                }
                let inner = Level { holds_parameters, is_array: text == "[", ..Level::default() };
                outer.push(std::mem::replace(&mut level, inner));
            }
            ")" | "]" | "}" => {
                wrapping.finish_percent(&mut level, last);
                let inner = std::mem::replace(&mut level, outer.pop().unwrap_or_default());
                level.after_operand = !inner.holds_parameters;
            }
            "tailstrict" if last_text == ")" => {
                wrapping.before.entry(level.operand).or_default().push(DEFER);
                wrapping.enclose(level.operand, TAIL, at, CLOSE);
            }
            "." => level.after_operand = false,
            "-" | "+" | "!" | "~" if !level.after_operand => drop(level.product.get_or_insert(at)),
            "*" | "/" | "%" => {
                wrapping.finish_percent(&mut level, last);
                level.percent = (text == "%" && level.after_operand).then_some(at);
                level.after_operand = false;
            }
            // An operand that starts with a keyword, as in `a % if …`, has no end that tokens
            // reveal. That `%` is dropped here, and stays jrsonnet's.
            _ if is_keyword(text) || token == Token::Symbol && text != "$" => {
                wrapping.finish_percent(&mut level, last);
                wrapping.note_loop(&mut level, text, at);
                (level.after_operand, level.product) = (false, None);
            }
            _ => {
                if last_text != "." {
                    level.start_operand(at);
                }
                level.after_operand = true;
            }
        }
        (last, last_text) = (at, text);
    }
    wrapping.finish_percent(&mut level, last);
    wrapping
}

/// The keywords that are not values.
fn is_keyword(word: &str) -> bool {
    matches!(word, "if" | "then" | "else" | "for" | "in" | "local" | "function" | "assert" | "error")
        || matches!(word, "import" | "importstr" | "importbin")
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::jsonnet::mend::mend;

    #[rstest]
    #[case("[[a][0] for a in b]", "[[a][0] L for a in b]")]
    #[case("[{[k]: 1 for k in ['for']}, format]", "[{[k]: 1 for k in ['for']}, format]")]
    #[case(
        "{[b]: 1 for a in s for b in a if b in t}",
        "{[b]: 1 for a in s for b in assert __true__;  a if b in t}"
    )]
    #[case("1 + a.b[0](x) tailstrict", "1 + T(D a.b[0](x) tailstrict)")]
    #[case("function(x) (f)(x) tailstrict", "function(x) T(D (f)(x) tailstrict)")]
    #[case("1 + -a * b % $.c { d: 1 } / 2", "1 + P(-a * b , $.c { d: 1 }) / 2")]
    #[case("a % b % -1e-3 == 1.5e+3 % c", "P(P(a , b) , -1e-3) == P(1.5e+3 , c)")]
    #[case("[a % b for a in c if a % 2 != 0]", "[P(a , b) L for a in c if P(a , 2) != 0]")]
    #[case("f(x) tailstrict % [x for x in y] // z", "P(T(D f(x) tailstrict) , [x L for x in y]) // z")]
    #[case("a % if b then c else d % e", "a % if b then c else P(d , e)")]
    #[case("{ a: b %, c: % d }", "{ a: b %, c: % d }")]
    fn wraps_whole_operands(#[case] code: &str, #[case] sketch: &str) {
        let comma = format!("{HIDE}%{COMMA}");
        let short =
            [(LAZILY, "L "), (TAIL, "T("), (PERCENT, "P("), (DEFER, "D "), (CLOSE, ")"), (&comma, ",")];
        assert_eq!(short.iter().fold(mend(code), |text, (long, short)| text.replace(long, short)), sketch);
    }
}
