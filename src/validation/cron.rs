//! The schedules that a CronJob takes. Other dialects of cron differ in too many details for a crate to serve.

const MACROS: [&str; 7] = ["@annually", "@daily", "@hourly", "@midnight", "@monthly", "@weekly", "@yearly"];

/// Each field's name, its least and greatest number, and the names of its numbers.
const FIELDS: [(&str, u64, u64, &str); 5] = [
    ("minute", 0, 59, ""),
    ("hour", 0, 23, ""),
    ("day of the month", 1, 31, ""),
    ("month", 1, 12, "jan feb mar apr may jun jul aug sep oct nov dec"),
    ("day of the week", 0, 6, "sun mon tue wed thu fri sat"),
];

/// Gives the reason why the server would reject `schedule`, if it would.
pub fn check(schedule: &str) -> Result<(), String> {
    let has_zone = ["TZ=", "CRON_TZ="].iter().any(|prefix| schedule.starts_with(prefix));
    let schedule = match schedule.split_once(' ') {
        Some((_, rest)) if has_zone => rest.trim(),
        _ => schedule,
    };
    if let Some(interval) = schedule.strip_prefix("@every ") {
        return crate::format::duration::nanos(interval)
            .map(drop)
            .ok_or("@every needs a duration such as 1h30m".into());
    } else if MACROS.contains(&schedule) {
        return Ok(());
    }
    let fields = Vec::from_iter(schedule.split_whitespace());
    if fields.len() != FIELDS.len() {
        return Err(format!("it must have five fields, or be one of {}", MACROS.join(", ")));
    }
    for (field, (name, least, most, names)) in fields.into_iter().zip(FIELDS) {
        let number = |word: &str| {
            let named = names.split_whitespace().position(|known| known.eq_ignore_ascii_case(word));
            named.map(|index| least + index as u64).or_else(|| word.parse().ok())
        };
        let is_range = |range: &str| match Vec::from_iter(range.split('-'))[..] {
            ["*" | "?", ..] => true,
            [only] => number(only).is_some_and(|only| (least..=most).contains(&only)),
            [from, to] => number(from)
                .zip(number(to))
                .is_some_and(|(from, to)| least <= from && from <= to && to <= most),
            _ => false,
        };
        let is_term = |term: &str| match term.split_once('/') {
            Some((range, step)) => is_range(range) && step.parse::<u64>().is_ok_and(|step| step > 0),
            None => is_range(term),
        };
        if !field.split(',').filter(|term| !term.is_empty()).all(is_term) {
            return Err(format!(
                "its {name} must be `*`, or numbers and ranges from {least} to {most}, with any step after `/`"
            ));
        }
    }
    Ok(())
}
