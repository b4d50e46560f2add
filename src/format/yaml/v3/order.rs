//! The order of a map's keys. It is v2's, except that a letter goes first straight after a digit.

use std::cmp::Ordering;
use std::sync::LazyLock;

use regex::Regex;

pub fn compare(a: &str, b: &str) -> Ordering {
    let Some(((at, left), right)) = a.char_indices().zip(b.chars()).find(|((_, l), r)| l != r) else {
        return a.len().cmp(&b.len());
    };
    let shared_digits = &a[a[..at].trim_end_matches(is_digit).len()..at];
    match (is_letter(left), is_letter(right)) {
        (true, true) => left.cmp(&right),
        (false, false) => {
            // Zeros count, unless they lead the number.
            let mid_number = (left == '0' || right == '0') && shared_digits.contains(|c| c != '0');
            (number(&a[at..], mid_number), left).cmp(&(number(&b[at..], mid_number), right))
        }
        (left, right) if shared_digits.is_empty() => left.cmp(&right),
        (left, right) => right.cmp(&left),
    }
}

/// The value and length of the leading digits. Go lets a long run overflow, and the order shows it.
fn number(text: &str, mid_number: bool) -> (i64, usize) {
    text.chars().take_while(|c| is_digit(*c)).fold((mid_number.into(), 0), |(value, length), digit| {
        (value.wrapping_mul(10).wrapping_add(digit as i64 - '0' as i64), length + 1)
    })
}

// Go means Unicode's categories, where Rust's `is_alphabetic` and `is_numeric` take in more.
fn is_letter(c: char) -> bool {
    static LETTER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\p{L}").expect("a fixed pattern"));
    c.is_ascii_alphabetic() || !c.is_ascii() && LETTER.is_match(c.encode_utf8(&mut [0; 4]))
}

fn is_digit(c: char) -> bool {
    static DIGIT: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\p{Nd}").expect("a fixed pattern"));
    c.is_ascii_digit() || !c.is_ascii() && DIGIT.is_match(c.encode_utf8(&mut [0; 4]))
}
