//! Go's regular expressions, run by the `regex` crate. The two match alike, but spell a few things
//! differently, so a pattern is translated first.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use regex::{Captures, Regex};

/// Go's `QuoteMeta`.
pub fn quote(text: &str) -> String {
    let escape = |c| r"\.+*?()|[]{}^$".contains(c).then_some('\\');
    text.chars().flat_map(|c| escape(c).into_iter().chain([c])).collect()
}

pub fn compile(pattern: &str) -> Result<Rc<Regex>, String> {
    const MAX_CACHED: usize = 256;
    thread_local! {
        static CACHE: RefCell<HashMap<String, Rc<Regex>>> = RefCell::default();
    }
    CACHE.with_borrow_mut(|cache| {
        if let Some(regex) = cache.get(pattern) {
            return Ok(regex.clone());
        }
        let regex = Rc::new(Regex::new(&translate(pattern)).map_err(|error| {
            // The lines above the last one quote the translation, which its author never saw.
            let error = error.to_string();
            let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
            format!("invalid regular expression: {cause}")
        })?);
        if cache.len() == MAX_CACHED {
            cache.clear();
        }
        cache.insert(pattern.into(), regex.clone());
        Ok(regex)
    })
}

pub fn replace_all(regex: &Regex, text: &str, template: &str) -> String {
    regex.replace_all(text, |groups: &Captures| expand(groups, template)).into_owned()
}

/// `$name` takes the longest name that it can, and a `$` that starts no name stands for itself.
fn expand(groups: &Captures, mut template: &str) -> String {
    let mut out = String::new();
    while let Some((before, rest)) = template.split_once('$') {
        out += before;
        let inner = rest.strip_prefix('{').unwrap_or(rest);
        let after = inner.trim_start_matches(|c: char| c.is_alphanumeric() || c == '_');
        let name = &inner[..inner.len() - after.len()];
        match if rest.starts_with('{') { after.strip_prefix('}') } else { Some(after) } {
            Some(after) if !name.is_empty() => {
                let has_leading_zero = name != "0" && name.starts_with('0');
                let index = if has_leading_zero { None } else { name.parse().ok() };
                let group = index.map_or_else(|| groups.name(name), |index| groups.get(index));
                out += group.map_or("", |group| group.as_str());
                template = after;
            }
            _ => {
                out.push('$');
                template = rest.strip_prefix('$').unwrap_or(rest);
            }
        }
    }
    out + template
}

fn translate(mut rest: &str) -> String {
    let mut out = String::new();
    while let Some(c) = take(&mut rest) {
        match c {
            '\\' if rest.starts_with('Q') => {
                let (text, after) = rest[1..].split_once(r"\E").unwrap_or((&rest[1..], ""));
                out += &regex::escape(text);
                rest = after;
            }
            '\\' => out += &escape(&mut rest).0,
            '[' => out += &class(&mut rest),
            // A brace that starts no count is an ordinary character.
            '{' if !starts_count(rest) => out += r"\{",
            c => out.push(c),
        }
    }
    out
}

fn take(rest: &mut &str) -> Option<char> {
    let c = rest.chars().next()?;
    *rest = &rest[c.len_utf8()..];
    Some(c)
}

fn starts_count(rest: &str) -> bool {
    let is_number = |text: &str| {
        text == "0" || text.starts_with(|c| c != '0') && text.bytes().all(|byte| byte.is_ascii_digit())
    };
    rest.split_once('}').is_some_and(|(count, _)| {
        let (least, most) = count.split_once(',').unwrap_or((count, ""));
        is_number(least) && (most.is_empty() || is_number(most))
    })
}

fn literal(c: char) -> String {
    format!(r"\x{{{:x}}}", u32::from(c))
}

/// What follows a backslash, and whether it is one character.
fn escape(rest: &mut &str) -> (String, bool) {
    let whole = *rest;
    let Some(c) = take(rest) else { return (r"\".into(), false) };
    let not = if c.is_ascii_uppercase() { "^" } else { "" };
    match c {
        // These are ASCII-only in Go.
        'd' | 'D' => (format!("[{not}0-9]"), false),
        'w' | 'W' => (format!("[{not}0-9A-Za-z_]"), false),
        's' | 'S' => (format!(r"[{not}\t\n\f\r ]"), false),
        'b' | 'B' => (format!(r"(?-u:\{c})"), false),
        'p' | 'P' | 'x' => {
            let braced = if rest.starts_with('{') { rest.find('}').map(|end| end + 1) } else { None };
            let length = rest.ceil_char_boundary(braced.unwrap_or(if c == 'x' { 2 } else { 1 }));
            let (argument, after) = rest.split_at(length);
            *rest = after;
            match argument.strip_prefix("{^") {
                Some(name) => (format!(r"[^\{c}{{{name}]"), false),
                None => (format!(r"\{c}{argument}"), c == 'x'),
            }
        }
        '0'..='7' if c == '0' || rest.starts_with(|c: char| c.is_digit(8)) => {
            let length = whole.chars().take(3).take_while(|c| c.is_digit(8)).count();
            *rest = &whole[length..];
            let code = u32::from_str_radix(&whole[..length], 8).ok().and_then(char::from_u32);
            (literal(code.unwrap_or_default()), true)
        }
        c if c.is_ascii() && !c.is_ascii_alphanumeric() => (literal(c), true),
        c => (format!(r"\{c}"), true),
    }
}

/// What follows a `[`. Go has no nested classes, and no `&&`, `--` or `~~`.
fn class(rest: &mut &str) -> String {
    let negated = rest.strip_prefix('^').map(|after| *rest = after).is_some();
    let mut items = String::new();
    let item = |rest: &mut &str| match take(rest)? {
        '\\' => Some(escape(rest)),
        c => Some((literal(c), true)),
    };
    loop {
        if let Some(after) = rest.strip_prefix(']')
            && !items.is_empty()
        {
            *rest = after;
            return format!("[{}{items}]", if negated { "^" } else { "" });
        }
        if let Some((name, after)) = rest.strip_prefix("[:").and_then(|rest| rest.split_once(":]")) {
            items += &format!("[:{name}:]");
            *rest = after;
            continue;
        }
        let Some((first, is_single)) = item(rest) else { return "[".into() };
        items += &first;
        if is_single && rest.starts_with('-') && !rest.starts_with("-]") {
            *rest = &rest[1..];
            items += &format!("-{}", item(rest).unwrap_or_default().0);
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case(r"\w+\b", "naïve ٣", "<$0>", "<na>ï<ve> ٣")]
    #[case(r"[\d\s]", "1٣ \u{a0}\u{b}", "_", "_٣_\u{a0}\u{b}")]
    #[case(r"{{ (\w+) }}", "{{ a }}", "$1", "a")]
    #[case(r"\<a{2}\>", "<aa>", "x", "x")]
    #[case(r"[][&&~~\w-.]", "][&~a-./", "", "/")]
    #[case(r"\Q.*\E\101\p{^Greek}", ".*Ab", "x", "x")]
    #[case("a*", "baaac", "-", "-b-c-")]
    #[case("(?P<n>a)", "a", "$1x|${1}x|$n|$01|$$|${a-b}|$", "|ax|a||$|${a-b}|$")]
    fn replaces_as_go_does(#[case] pattern: &str, #[case] text: &str, #[case] with: &str, #[case] out: &str) {
        assert_eq!(replace_all(&compile(pattern).unwrap(), text, with), out);
    }

    proptest! {
        #![proptest_config(crate::base::seeded::cases(300))]

        #[test]
        fn quoted_text_matches_itself(text in r"[\[\]{}()\\^$.*+?|&~<>#:,\-a1Qé ]{1,12}") {
            prop_assert_eq!(replace_all(&compile(&quote(&text)).unwrap(), &text, "x"), "x");
        }

        #[test]
        fn any_pattern_compiles_or_is_refused(pattern in r"[\[\]{}\\^:,\-pxQE01é]{0,10}") {
            let refusal = compile(&pattern).err();
            prop_assert!(refusal.is_none_or(|cause| cause.starts_with("invalid regular expression")));
        }
    }
}
