use std::borrow::Cow;

/// How a client takes timestamps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Times {
    /// It has the capability `PARAMETRIC_DATETIME`.
    Exact,
    /// It knows one timestamp type, with three digits.
    Milliseconds,
}

impl Times {
    /// Pads `2024-01-02 03:04:05.1` to its precision, or rounds it.
    pub(super) fn spell(self, timestamp: &str, precision: u8) -> Cow<'_, str> {
        let (whole, fraction) = timestamp.split_once('.').unwrap_or((timestamp, ""));
        let digits = if self == Self::Exact { precision.into() } else { 3 };
        if fraction.len() < digits {
            format!("{whole}.{fraction:0<digits$}").into()
        } else if self == Self::Milliseconds && fraction.len() > digits {
            round(whole, fraction).map_or(timestamp.into(), Cow::Owned)
        } else {
            timestamp.into()
        }
    }
}

/// Half up, as Trino does.
fn round(whole: &str, fraction: &str) -> Option<String> {
    let milliseconds = (fraction.get(..4)?.parse::<u32>().ok()? + 5) / 10;
    if milliseconds < 1000 {
        return Some(format!("{whole}.{milliseconds:03}"));
    }
    let fields = whole.split(['-', ' ', ':']).map(|field| field.parse::<u16>().ok().map(u32::from));
    let mut fields: [u32; 6] = fields.collect::<Option<Vec<_>>>()?.try_into().ok()?;
    let [year, month, ..] = fields;
    let ranges = [0..=u32::MAX, 1..=12, 1..=days_in(year, month), 0..=23, 0..=59, 0..=59];
    for (field, range) in fields.iter_mut().zip(ranges).rev() {
        *field += 1;
        if range.contains(field) {
            break;
        }
        *field = *range.start();
    }
    let [year, month, day, hour, minute, second] = fields;
    Some(format!("{year:04}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}.000"))
}

fn days_in(year: u32, month: u32) -> u32 {
    let leaps = year.is_multiple_of(4) && (!year.is_multiple_of(100) || year.is_multiple_of(400));
    match month {
        2 => 28 + u32::from(leaps),
        4 | 6 | 9 | 11 => 30,
        _ => 31,
    }
}

#[cfg(test)]
mod tests {
    use super::Times::{Exact, Milliseconds};

    #[test]
    fn timestamps_are_padded_or_rounded() {
        let cases = [
            (Exact, 6, "2024-01-02 03:04:05.1", "2024-01-02 03:04:05.100000"),
            (Exact, 0, "2024-01-02 03:04:05", "2024-01-02 03:04:05"),
            (Exact, 3, "2024-01-02 03:04:05.123456789", "2024-01-02 03:04:05.123456789"),
            (Milliseconds, 0, "2024-01-02 03:04:05", "2024-01-02 03:04:05.000"),
            (Milliseconds, 6, "2024-01-02 03:04:05.001499", "2024-01-02 03:04:05.001"),
            (Milliseconds, 6, "2024-01-02 03:04:05.001500", "2024-01-02 03:04:05.002"),
            (Milliseconds, 6, "2024-02-28 23:59:59.999500", "2024-02-29 00:00:00.000"),
            (Milliseconds, 6, "2100-02-28 23:59:59.999500", "2100-03-01 00:00:00.000"),
            (Milliseconds, 6, "2024-12-31 23:59:59.999999", "2025-01-01 00:00:00.000"),
            (Milliseconds, 6, "soon.99999", "soon.99999"),
        ];
        for (times, precision, text, want) in cases {
            assert_eq!(times.spell(text, precision), want, "{times:?} {text}");
        }
    }
}
