use super::*;
use crate::engine::ServiceType::{Hive, Trino};
use crate::engine::document::{Document, parse};

fn setup(services: Value) -> TestSetup {
    let of = |service: ServiceType, name: &str, id, path| {
        let policy = policy(service, id, path, allow(&["analyst"], &["select"]));
        with(with(policy, "service", name.into()), "serviceType", service.name().into())
    };
    let mut on_warehouse = of(Trino, "adhoc", 3, "test.emp.*");
    on_warehouse["resources"]["catalog"]["values"] = json!(["warehouse"]);
    let policies = [of(Hive, "prod", 1, "test.pub.*"), of(Hive, "dev", 2, "*.*.*"), on_warehouse];
    let export = json!({"metaDataInfo": {}, "policies": policies});
    TestSetup::new(json!({"services": services}).to_string())
        .with_source("export", format!("\u{feff}{export}"))
        .with_source("download", r#"{"serviceName": "prod", "serviceDef": {"name": "hive"}}"#)
        .with_source("deltas", r#"{"serviceName": "prod", "policyDeltas": [{}]}"#)
        .with_source("empty", "{}")
        .with_source("cut", r#"{"policies": ["#)
}

#[test]
fn each_catalog_has_one_service() {
    let services = json!([
        {"type": "hive", "source": "export", "name": "prod", "catalogs": {"lake": ""}},
        {"type": "trino", "source": "export", "catalogs": {"Shop": "warehouse", "tpch": "tpch"}},
    ]);
    let plugin = setup(services).load().unwrap();
    let cases = [
        ("lake.test.pub", "allow"),
        ("lake.test.emp", "deny"),
        ("shop.test.emp", "allow"),
        ("shop.test.pub", "deny"),
        ("tpch.test.emp", "deny"),
        (
            "warehouse.test.emp",
            "select on warehouse.test.emp is denied to analyst: no Ranger service covers its catalog",
        ),
    ];
    for (table, want) in cases {
        check(&outcome(&plugin, &select("analyst", table), &[]), want, table);
    }
}

#[test]
fn bad_settings_and_sources_are_refused_with_the_cause() {
    let trino = |source: &str| json!({"type": "trino", "source": source});
    let export_with = |key, value| with(trino("export"), key, value);
    let scoped = || export_with("catalogs", json!({"shop": ""}));
    let cases = [
        (json!([]), "at least one"),
        (json!([trino("missing")]), "`sources` has no `missing`"),
        (json!([trino("cut")]), "source `cut`: EOF while parsing a list at line 1"),
        (json!([trino("empty")]), "it has no `policies`"),
        (json!([trino("deltas")]), "supportsPolicyDeltas=false"),
        (json!([trino("download")]), "it defines a hive service, not a trino one"),
        (json!([{"type": "hive", "source": "export"}]), r#"mixes the services {"dev", "prod"}"#),
        (json!([export_with("name", "prod".into())]), "no policy of the service `prod`"),
        (json!([export_with("roles", "download".into())]), "another kind of document"),
        (json!([export_with("time_zone", "Mars/Tharsis".into())]), "unknown time zone"),
        (json!([export_with("catalog", "shop".into())]), "unknown field `catalog`"),
        (json!([trino("export"), trino("export")]), "[1]: only one service may leave out"),
        (json!([scoped(), scoped()]), "[1]: an earlier service has the catalog `shop`"),
    ];
    for (services, want) in cases {
        let error = setup(services).load::<RangerPolicy>().err().unwrap_or_default();
        assert!(error.contains(want), "got `{error}`, want `{want}`");
    }
}

#[test]
fn a_keyword_may_have_any_case_and_a_misspelt_key_is_refused() {
    let policies = [
        policy(Hive, 1, "*.*.*", allow(&["analyst"], &["ALL"])),
        policy(Hive, 2, "test.emp.*", forbid(&["analyst"], &["Select"])),
    ];
    let text = format!("{:#}", json!({"policies": policies})).replace(r#""table""#, r#""Table""#);
    let load = |text: &[u8]| {
        let settings = json!({"services": [{"type": "Hive", "source": "p"}]});
        TestSetup::new(settings.to_string()).with_source("p", text).load::<RangerPolicy>()
    };
    let plugin = load(text.as_bytes()).unwrap();
    for (table, want) in [("lake.test.pub", "allow"), ("lake.test.emp", "deny")] {
        check(&outcome(&plugin, &select("analyst", table), &[]), want, table);
    }

    let line = 1 + text.lines().position(|line| line.contains("denyPolicyItems")).unwrap();
    for key in ["denyPolicyItem", "DenyPolicyItems", "deny_policy_items", "denyPoilcyItems"] {
        let error = load(text.replace("denyPolicyItems", key).as_bytes()).err().unwrap();
        let want = format!("`{key}` at line {line}; the nearest is `denyPolicyItems`");
        assert!(error.ends_with(&want), "{error}");
    }
    let far = text.replace("denyPolicyItems", "denyItems");
    assert!(load(far.as_bytes()).err().unwrap().contains(&format!("`denyItems` at line {line}")));
    let misplaced = text.replacen(r#""users""#, r#""filterExpr": "a = 1", "users""#, 1);
    let error = load(misplaced.as_bytes()).err().unwrap();
    assert!(error.ends_with("`filterExpr` has no place in `policies.0.policyItems.0`"), "{error}");
    assert!(load(b"\xff\xfe{\0}\0").err().unwrap().contains("save it as UTF-8"));
}

#[test]
fn a_key_of_a_newer_ranger_is_only_warned_of() {
    let parsed = |key: &str| {
        let policy = json!({"guid": "1", "description": "unused", key: []});
        parse::<Document>(json!({"policies": [policy]}).to_string().as_bytes()).map(|it| it.1)
    };
    let warnings = parsed("approvers").unwrap();
    assert!(matches!(&warnings[..], [only] if only.contains("`approvers`")), "{warnings:?}");
    assert!(parsed("denyPolicyItem").is_err());
}

#[test]
fn a_restriction_on_levels_that_the_service_lacks_is_refused() {
    let load = |rest: Value| {
        let text = json!({"policies": [policy(Hive, 1, "test.emp.ssn", rest)]}).to_string();
        let settings = json!({"services": [{"type": "hive", "source": "p"}]});
        let setup = TestSetup::new(settings.to_string());
        setup.with_source("p", text.replace("column", "colum")).load::<RangerPolicy>()
    };
    assert!(load(allow(&["analyst"], &["select"])).is_ok());
    for restriction in [forbid(&["analyst"], &["select"]), mask(&["analyst"], "MASK")] {
        let error = load(restriction).err().unwrap();
        assert!(error.contains(r#"policy 1 (test.emp.ssn): its levels ["colum","#), "{error}");
    }
}

#[test]
fn roles_tags_groups_and_zones_reach_single_columns() {
    let on_tag = |rest, tag| with(rest, "resources", json!({"tag": {"values": [tag]}}));
    let for_role =
        json!({"policyItems": [with(item(&[], &["select"]), "roles", json!(["reader"]))]});
    let policies = json!({
        "serviceName": "prod",
        "serviceConfig": {"ranger.plugin.super.users": "root, hive"},
        "policies": [policy(Hive, 1, "*.*.*", for_role)],
        "tagPolicies": {"policies": [
            on_tag(mask(&["{USER}"], "hive:MASK"), "PII"),
            on_tag(with(mask(&["{USER}"], "trino:MASK_NONE"), "policyPriority", 1.into()), "PII"),
            on_tag(forbid(&["intern"], &["hive:select"]), "PII"),
        ]},
        "securityZones": {"notes": {"resources": [{"database": ["test"], "table": ["pub"], "column": ["note"]}]}},
    });
    let roles = json!({"rangerRoles": [
        {"name": "reader", "roles": [{"name": "staff"}]},
        {"name": "staff", "groups": [{"name": "sales"}], "roles": [{"name": "reader"}]},
    ]});
    let tags = json!({
        "tags": {"5": {"type": "PII"}},
        "serviceResources": [{"id": 9, "resourceElements": policy(Hive, 0, "test.emp.ssn", json!({}))["resources"]}],
        "resourceToTagIds": {"9": [5]},
    });
    let users = json!({"userGroupMapping": {"analyst": ["sales"], "intern": ["sales"]}});
    let service = json!({"type": "hive", "source": "p", "roles": "r", "tags": "t", "users": "u"});
    let mut setup = TestSetup::new(json!({"services": [service]}).to_string());
    for (name, document) in [("p", policies), ("r", roles), ("t", tags), ("u", users)] {
        setup = setup.with_source(name, document.to_string());
    }
    let plugin = setup.load().unwrap();
    let cases = [
        ("analyst", "emp", "ssn", "fetch, mask ssn, allow"),
        ("intern", "emp", "ssn", "fetch, deny"),
        ("outsider", "emp", "id", "deny"),
        ("hive", "emp", "ssn", "allow"),
        ("analyst", "other", "id", "allow"),
        ("analyst", "pub", "id", "fetch, allow"),
        ("analyst", "pub", "note", "fetch, deny"),
    ];
    for case @ (user, table, read, want) in cases {
        check(&outcome(&plugin, &select(user, &format!("lake.test.{table}")), &[read]), want, case);
    }
}

#[test]
fn a_mask_type_that_the_definition_adds_is_its_transformer() {
    let levels = json!([
        {"name": "database"},
        {"name": "table", "parent": "database"},
        {"name": "column", "parent": "table"},
    ]);
    let types = json!([{"name": "INITIAL", "transformer": "substr({col}, 1, 1)"}]);
    let document = json!({
        "serviceDef": {"name": "hive", "resources": levels, "dataMaskDef": {"maskTypes": types}},
        "policies": [
            policy(Hive, 1, "*.*.*", allow(&["analyst"], &["select"])),
            policy(Hive, 2, "test.emp.name", mask(&["analyst"], "INITIAL")),
        ],
    });
    let mut read = select("analyst", "lake.test.emp").with_columns(&[("name", "varchar")], &[]);
    load(Hive, &document).on_statement(&mut read).unwrap();
    let want = lakegate_sdk::Expression::new("spark", "substr({col}, 1, 1)");
    assert_eq!(read.tables[0].masks, [("name".to_owned(), want)]);
}
