use std::sync::Arc;

use lakegate_host::{Observed, Statement, Verdict};
use lakegate_model::{Column, DataType, Dialect, Schema, TableName};

use crate::fixture::{self, DENY};
use crate::statement;

const ASK: &str = "(call $columns (local.get $statement) (i32.const 0) (i32.const 512))";
const FILTER: &str =
    "(call $filter (local.get $statement) (i32.const 0) (i32.const 32) (i32.const 1))";
const MASK: &str = "(call $mask (local.get $statement) (i32.const 0)
    (i32.const 24) (i32.const 2) (i32.const 32) (i32.const 1))";
const GRANTS: &str = "grants = ['deny', 'filter', 'mask']\n";

fn table(name: &str) -> TableName {
    TableName::new("shop", "test", name)
}

fn columns() -> Arc<Schema> {
    Arc::new([Column::new("id", DataType::Integer)].into_iter().collect())
}

fn knowing_emp(sql: &str) -> Statement {
    Statement { known: [(table("emp"), columns())].into(), ..statement(sql) }
}

#[tokio::test]
async fn a_ruling_says_exactly_what_was_read() {
    // These plugins have not declared themselves pure.
    let nothing = Observed { impure: true, ..Observed::default() };
    let client = "(call $client (local.get $caller) (i32.const 8) (i32.const 7) (i32.const 512))";
    let cases = [
        ("(call $user (local.get $caller) (i32.const 512))", nothing),
        ("(call $tables (local.get $statement) (i32.const 512))", nothing),
        ("(call $text (local.get $statement) (i32.const 512))", Observed { text: true, ..nothing }),
        ("(drop (call $now (local.get $caller)))", Observed { clock: true, ..nothing }),
        (client, Observed { client: true, ..nothing }),
    ];
    for (body, want) in cases {
        let chain = fixture::chain(body, "").await;
        assert_eq!(chain.judge(statement("SELECT 1")).await.unwrap().observed, want, "{body}");
    }
}

#[tokio::test]
async fn a_table_whose_columns_matter_is_fetched_and_projected() {
    for body in [ASK, FILTER, MASK] {
        let chain = fixture::chain(body, GRANTS).await;
        let sql = "SELECT * FROM emp, dept";
        let first = chain.judge(statement(sql)).await.unwrap();
        assert_eq!(first.verdict, Verdict::Need(vec![table("emp")]), "{body}");

        let second = chain.judge(knowing_emp(sql)).await.unwrap();
        assert_eq!(second.verdict, Verdict::Allow);
        let [emp, dept] = second.tables.as_slice() else { panic!("{second:?}") };
        assert_eq!((&emp.columns, &dept.columns), (&Some(columns()), &None));
        let expressions = emp.filters.iter().chain(emp.masks.iter().map(|(_, mask)| mask));
        let variants: Vec<_> = expressions.flat_map(|given| given.variants.clone()).collect();
        assert_eq!(variants, Vec::from_iter((body != ASK).then(|| (Dialect::Mysql, "id".into()))));
    }
}

#[tokio::test]
async fn a_denial_ends_the_chain_unless_it_was_made_without_the_columns() {
    let rest = format!("{GRANTS}[[plugins]]\nmodule = 'table-coordinates'");
    let denied = Verdict::Deny { plugin: "fixture".into(), reason: "no".into() };
    let sql = "SELECT * FROM emp";
    let cases = [
        (ASK, statement(sql), Verdict::Need(vec![table("emp")])),
        (ASK, knowing_emp(sql), denied.clone()),
        (FILTER, statement(sql), denied),
    ];
    for (first, statement, want) in cases {
        let chain = fixture::chain(&format!("{first} {DENY}"), &rest).await;
        let ruling = chain.judge(statement).await.unwrap();
        assert_eq!((ruling.verdict, ruling.steps.len()), (want, 1));
    }
}

#[tokio::test]
async fn a_table_that_is_renamed_after_a_filter_needs_its_new_columns() {
    let rest = format!(
        "{GRANTS}[[plugins]]
        module = 'table-coordinates'
        config.aliases = {{ 'shop.test.emp' = 'shop.test.staff' }}"
    );
    let chain = fixture::chain(FILTER, &rest).await;
    let ruling = chain.judge(knowing_emp("SELECT * FROM emp")).await.unwrap();
    assert_eq!(ruling.verdict, Verdict::Need(vec![table("staff")]));
}
