//! Counts a result against its limits as it streams.

use std::time::Duration;

use bytesize::ByteSize;
use lakegate_model::{Bounds, Chunk, Error, ErrorKind, Limit, OnExceed, Severity, Warning};
use lakegate_sql::Class;
use serde::{Deserialize, Serialize};

/// MySQL's general code: no specific one means the same on every server.
const TRUNCATION_CODE: u32 = 1105;

/// The tightest of a statement's limits on one pool.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Caps {
    rows: Option<Cap<u64>>,
    bytes: Option<Cap<u64>>,
    time: Option<Cap<Duration>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Cap<T> {
    most: T,
    on_exceed: OnExceed,
    plugin: String,
}

/// What a statement has sent so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Usage {
    pub rows: u64,
    pub bytes: u64,
}

/// A limit that was passed.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Breach {
    pub on_exceed: OnExceed,
    kind: ErrorKind,
    /// Such as "the limit of 100 rows set by result-limits".
    limit: String,
}

impl Caps {
    pub fn new(limits: &[Limit], pool: &str, class: Class, kind: &str) -> Self {
        let adapt = |limit: &Limit| match (limit.on_exceed, class) {
            (OnExceed::Error, _) | (_, Class::Read) => Some(limit.clone()),
            // A read that locks or assigns cannot be cut short, and must not be a way past the limit.
            (_, Class::Write) if kind == "select" => {
                Some(Limit { on_exceed: OnExceed::Error, ..limit.clone() })
            }
            _ => None,
        };
        let applying: Vec<_> = limits
            .iter()
            .filter(|limit| limit.pools.is_empty() || limit.pools.iter().any(|name| name == pool))
            .filter_map(adapt)
            .collect();
        Self {
            rows: Cap::tightest(&applying, |bounds| bounds.rows),
            bytes: Cap::tightest(&applying, |bounds| bounds.bytes),
            time: Cap::tightest(&applying, |bounds| bounds.time),
        }
    }

    pub fn time(&self) -> Option<Duration> {
        self.time.as_ref().map(|cap| cap.most)
    }

    pub fn time_breach(&self) -> Option<Breach> {
        let cap = self.time.as_ref()?;
        Some(cap.breach(ErrorKind::TimedOut, humantime::format_duration(cap.most)))
    }

    /// Counts the rows of `chunk` that fit, and returns them with the breach that the rest would be.
    pub fn admit(&self, usage: &mut Usage, chunk: Chunk) -> (Chunk, Option<Breach>) {
        let left = |cap: &Option<Cap<u64>>, used| {
            cap.as_ref().map_or(u64::MAX, |cap| cap.most.saturating_sub(used))
        };
        let (rows_left, bytes_left) =
            (left(&self.rows, usage.rows), left(&self.bytes, usage.bytes));
        if chunk.rows as u64 <= rows_left && chunk.bytes.len() as u64 <= bytes_left {
            usage.add(&chunk);
            return (chunk, None);
        }
        let fitting = lakegate_wire::prefix(&chunk, rows_left, bytes_left);
        usage.add(&fitting);
        let kind = ErrorKind::LimitExceeded;
        let breach = if fitting.rows as u64 == rows_left {
            self.rows.as_ref().map(|cap| cap.breach(kind, format_args!("{} rows", cap.most)))
        } else {
            self.bytes.as_ref().map(|cap| cap.breach(kind, ByteSize(cap.most)))
        };
        (fitting, breach)
    }
}

impl<T: Copy + Ord> Cap<T> {
    /// Of two equal limits, the one that fails the statement is the tighter.
    fn tightest(limits: &[Limit], bound: impl Fn(&Bounds) -> Option<T>) -> Option<Self> {
        limits
            .iter()
            .filter_map(|limit| Some((bound(&limit.bounds)?, limit)))
            .min_by_key(|(most, limit)| (*most, limit.on_exceed == OnExceed::Truncate))
            .map(|(most, limit)| Self {
                most,
                on_exceed: limit.on_exceed,
                plugin: limit.plugin.clone(),
            })
    }

    fn breach(&self, kind: ErrorKind, amount: impl std::fmt::Display) -> Breach {
        let limit = format!("the limit of {amount} set by {}", self.plugin);
        Breach { on_exceed: self.on_exceed, kind, limit }
    }
}

impl Usage {
    fn add(&mut self, chunk: &Chunk) {
        self.rows += chunk.rows as u64;
        self.bytes += chunk.bytes.len() as u64;
    }
}

impl Breach {
    pub fn error(&self) -> Error {
        Error::new(self.kind, format!("the statement exceeded {}", self.limit))
    }

    pub fn warning(&self, usage: Usage) -> Warning {
        let message = format!("result truncated after {} rows, at {}", usage.rows, self.limit);
        Warning { severity: Severity::Warning, code: TRUNCATION_CODE, message }
    }
}

#[cfg(test)]
mod tests {
    use lakegate_model::Value;

    use super::*;
    use OnExceed::{Error as Fail, Truncate};

    fn rows_limit(rows: u64, on_exceed: OnExceed, pools: &[&str]) -> Limit {
        Limit {
            bounds: Bounds { rows: Some(rows), ..Bounds::default() },
            on_exceed,
            pools: pools.iter().map(|pool| pool.to_string()).collect(),
            plugin: "limits".into(),
        }
    }

    fn chunk(rows: usize) -> Chunk {
        lakegate_wire::values::encode(&vec![vec![Value::from("ten bytes!")]; rows])
    }

    #[test]
    fn the_tightest_limit_that_applies_wins() {
        let limit = rows_limit;
        let cases = [
            ("lower", [limit(9, Fail, &[]), limit(5, Truncate, &[])], Class::Read, (5, Truncate)),
            ("tie", [limit(5, Truncate, &[]), limit(5, Fail, &[])], Class::Read, (5, Fail)),
            ("write", [limit(9, Fail, &[]), limit(5, Truncate, &[])], Class::Write, (9, Fail)),
            (
                "metadata",
                [limit(9, Fail, &[]), limit(5, Truncate, &[])],
                Class::Metadata,
                (9, Fail),
            ),
            ("pool", [limit(9, Fail, &["olap"]), limit(5, Fail, &["etl"])], Class::Read, (9, Fail)),
        ];
        for (name, limits, class, want) in cases {
            let cap = Caps::new(&limits, "olap", class, "insert").rows.unwrap();
            assert_eq!((cap.most, cap.on_exceed), want, "{name}");
        }
    }

    #[test]
    fn a_read_that_cannot_be_truncated_fails_at_the_limit() {
        let cap = Caps::new(&[rows_limit(5, Truncate, &[])], "olap", Class::Write, "select")
            .rows
            .unwrap();
        assert_eq!((cap.most, cap.on_exceed), (5, Fail));
    }

    #[test]
    fn a_result_of_exactly_the_limit_is_whole() {
        let bytes = Bounds { bytes: Some(chunk(5).bytes.len() as u64), ..Bounds::default() };
        let by_bytes = Limit { bounds: bytes, ..rows_limit(0, Fail, &[]) };
        for (limit, unit) in [(rows_limit(5, Fail, &[]), "5 rows"), (by_bytes, " B ")] {
            let (caps, mut usage) =
                (Caps::new(&[limit], "olap", Class::Read, "select"), Usage::default());
            assert_eq!(caps.admit(&mut usage, chunk(5)), (chunk(5), None));

            let (fitting, breach) = caps.admit(&mut usage, chunk(1));
            assert_eq!((fitting.rows, usage.rows), (0, 5));
            assert!(breach.unwrap().error().message.contains(unit), "{unit}");
        }
    }

    #[test]
    fn a_chunk_is_cut_at_the_limit() {
        let caps = Caps::new(&[rows_limit(5, Truncate, &[])], "olap", Class::Read, "select");
        let mut usage = Usage::default();
        caps.admit(&mut usage, chunk(3));
        let (fitting, breach) = caps.admit(&mut usage, chunk(3));
        assert_eq!(fitting, chunk(2));
        assert_eq!(
            breach.unwrap().warning(usage).message,
            "result truncated after 5 rows, at the limit of 5 rows set by limits"
        );
    }
}
