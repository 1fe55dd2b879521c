//! Public statements whose tables the engines' own parsers have listed.

use std::collections::BTreeSet;
use std::path::Path;

use lakegate_model::Dialect;
use serde_json::Value;

use crate::try_read;

#[test]
fn no_table_is_missed_and_few_statements_are_refused() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/corpus");
    if !folder.is_dir() {
        assert!(std::env::var_os("CI").is_none(), "{} is missing", folder.display());
        println!("skipped: {} is missing", folder.display());
        return;
    }
    let mut failures = Vec::new();
    for (dialect, floor) in [(Dialect::Mysql, 0.99), (Dialect::Spark, 0.94), (Dialect::Trino, 0.96)]
    {
        let lines = std::fs::read_to_string(folder.join(format!("{dialect}.jsonl"))).unwrap();
        let mut exact = 0;
        for line in lines.lines() {
            let case: Value = serde_json::from_str(line).unwrap();
            let sql = case["sql"].as_str().unwrap();
            let want: BTreeSet<String> = serde_json::from_value(case["tables"].clone()).unwrap();
            let got: BTreeSet<_> = match try_read(dialect, sql) {
                Ok((_, analysis)) => analysis
                    .tables
                    .iter()
                    .map(|table| table.name.to_string().to_lowercase())
                    .collect(),
                Err(error) => {
                    println!("{dialect} refused: {error}: {sql:?}");
                    continue;
                }
            };
            // The corpus has names as written, where analysis adds the schema that the statement implies.
            let is_found = |name: &String| {
                got.contains(name) || got.iter().any(|found| found.ends_with(&format!(".{name}")))
            };
            if !want.iter().all(is_found) {
                failures.push(format!("{dialect} missed: {got:?} for {want:?}: {sql:?}"));
            } else if got == want {
                exact += 1;
            } else {
                println!("{dialect} differs: {got:?} for {want:?}: {sql:?}");
            }
        }
        let rate = f64::from(exact) / lines.lines().count() as f64;
        println!("{dialect} exact: {:.1}%", 100.0 * rate);
        if rate < floor {
            failures.push(format!("{dialect} matches {rate:.3}, below {floor}"));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
