//! Which of Spark's and Hive's settings a client may choose.

use crate::Lexed;

/// Parts of the names of settings that change how text is read, or what a name in it means.
const READING: &str = "parser. doublequoted quoted.identifiers reservedkeywords reserved.keywords \
    variable.substitute runsqlonfiles scripting casesensitive catalog cteprecedence globaltemp hivevar";

/// How the names begin of settings that only tune or label the session's own statements.
const TUNING: &str = "spark.sql. spark.app.name spark.job.description hive.auto. hive.cli. \
    hive.exec.compress. hive.exec.dynamic. hive.exec.max. hive.exec.parallel hive.exec.reducers. \
    hive.execution.engine hive.mapred.mode hive.merge. hive.optimize. hive.query.name hive.resultset. \
    hive.server2.thrift.resultset. hive.vectorized. mapred.job.name mapred.reduce.tasks \
    mapreduce.job.name mapreduce.job.reduces";

/// Parts of the names of those among them that load code, name a path or uncover secrets.
const REACHING: &str = "class provider location redaction sources.default";

pub(crate) fn changes_reading(name: &str) -> bool {
    has_part(&name.to_ascii_lowercase(), READING)
}

/// Any other setting may hold a path, a class or a key. A name without a dot is the user's own.
pub(crate) fn is_harmless(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let is_tuning = TUNING.split_ascii_whitespace().any(|start| name.starts_with(start));
    is_plain(&name) && (!name.contains('.') || is_tuning && !has_part(&name, REACHING))
}

pub(crate) fn is_plain(name: &str) -> bool {
    !name.is_empty() && name.bytes().all(|it| it.is_ascii_alphanumeric() || b"._-".contains(&it))
}

fn has_part(name: &str, parts: &str) -> bool {
    parts.split_ascii_whitespace().any(|part| name.contains(part))
}

/// The two sides of `SET key=value`. To Spark they are text, not tokens, so quotes stay in the value.
pub(crate) fn assignment(lexed: &Lexed) -> Option<(&str, &str)> {
    let text = str::from_utf8(lexed.source(1..lexed.tokens().len())).ok()?;
    let (key, value) = text.split_once('=')?;
    Some((key.trim().trim_matches('`'), value.trim()))
}
