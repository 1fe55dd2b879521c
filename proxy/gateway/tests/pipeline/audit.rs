use lakegate_model::{Client, Credential, Login, Secret};
use serde_json::{Value, json};

use crate::rig::{Rig, Rules};

#[tokio::test]
async fn the_log_has_each_error_under_its_id_and_holds_no_literal_or_token() {
    let rig =
        Rig::new(Rules { sections: "[audit]\npath = 'audit.jsonl'", ..Rules::default() }).await;
    let credential = Credential::Token(Secret::new("secret-guess"));
    let login = Login { user: "admin\"\n".into(), credential, client: Client::default() };
    let refusal = rig.gateway.authenticate(&login).await.unwrap_err();

    let session = rig.open("outsider", "embedded").await;
    rig.rows(&session, "SELECT note FROM pub WHERE note <> 'secret-note'").await;
    let denial =
        rig.query(&session, "SELECT 1 FROM emp WHERE ssn = 'secret-ssn'").await.unwrap_err();
    let unreadable = rig.query(&session, "SELECT 'secret-text").await.unwrap_err();
    drop(rig.start(&session, "SELECT id FROM pub").await.unwrap());

    rig.gateway.flush_audit();
    let log = std::fs::read_to_string(rig.folder.path().join("audit.jsonl")).unwrap();
    assert!(!log.contains("secret") && !log.contains("123456789"), "{log}");
    let id = |error: lakegate_model::Error| error.query_id.unwrap().to_string();
    let wanted = [
        json!({"event": "login", "principal": "admin\"\n", "outcome": "refused", "query_id": id(refusal)}),
        json!({
            "user": "outsider", "address": "127.0.0.1", "pool": "embedded", "outcome": "finished",
            "sql": "SELECT note FROM pub WHERE note <> ?", "tables": {"shop.test.pub": ["select"]}, "rows": 3,
        }),
        json!({"outcome": "denied", "pool": null, "query_id": id(denial)}),
        json!({"outcome": "failed", "sql": null, "query_id": id(unreadable)}),
        json!({"outcome": "cancelled", "kind": "select"}),
    ];
    for (line, want) in log.lines().rev().zip(wanted.iter().rev()) {
        let got: Value = serde_json::from_str(line).unwrap();
        for (key, value) in want.as_object().unwrap() {
            assert_eq!(got[key], *value, "{key} in {line}");
        }
    }
    assert_eq!(log.lines().count(), 4 + wanted.len(), "four lines are the rig's own");
}
