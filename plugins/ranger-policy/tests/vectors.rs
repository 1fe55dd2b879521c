//! Replays decisions from Ranger's own test suite. `RANGER_VECTORS` names another folder of them.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};
use std::{env, fs};

use jiff::Timestamp;
use ranger_policy::engine::document::{self, Document, parse};
use ranger_policy::engine::{
    ANY, Circumstances, Engine, Place, Request, Rewrite, ServiceType, time_zone,
};
use serde::Deserialize;
use serde_json::{Value, json};

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

#[test]
fn every_vector_gets_rangers_answer() -> Result {
    let folder = env::var_os("RANGER_VECTORS").map(|folder| repository().join(folder));
    let Some(folder) = folder.or_else(|| shared("vectors")) else { return Ok(()) };
    let (mut cases, mut failures) = (0, Vec::new());
    for path in json_files(&folder)? {
        let name = path.display();
        let mut vector: Vector = serde_json::from_slice(&fs::read(&path)?)
            .map_err(|error| format!("{name}: {error}"))?;
        let zone = time_zone(vector.default_time_zone.as_deref().unwrap_or("UTC")).unwrap();
        // A vector holds all that Ranger knew, so with no roles in it there were none.
        vector.policies.roles.get_or_insert_default();
        let has_tag_store = vector.policies.service_tags.is_some();
        let (engine, _) = Engine::new(vector.policies, ServiceType::Hive.stock_definition(), zone)
            .map_err(|error| format!("{name}: {error}"))?;
        for case in &vector.cases {
            cases += 1;
            let lookups = [Some(Tags::OfCase), has_tag_store.then_some(Tags::Stored)];
            for tags in lookups.into_iter().flatten() {
                let answer = case.answer(&engine, tags)?;
                for (key, want) in case.expect.iter().filter(|it| it.0 != "policy_id_unchecked") {
                    if answer[key] != *want {
                        failures.push(format!(
                            "{name}: {}: {key} should be {want}: {answer}",
                            case.name
                        ));
                    }
                }
            }
        }
    }
    assert!(cases > 0, "no cases in {}", folder.display());
    assert!(failures.is_empty(), "among {cases} cases:\n{}", failures.join("\n"));
    println!("{cases} cases agree");
    Ok(())
}

#[test]
fn real_downloads_load_and_decide() -> Result {
    let Some(folder) = shared("exports") else { return Ok(()) };
    let exports = [
        ("kyuubi_hive_download.json", ServiceType::Hive, "bob", ("database", "default")),
        ("ranger_trino_download.json", ServiceType::Trino, "alice", ("catalog", "alice-catalog")),
    ];
    for (file, service_type, user, level) in exports {
        let (mut document, warnings) = parse::<Document>(&fs::read(folder.join(file))?)?;
        assert!(warnings.is_empty(), "{file}: {warnings:?}");
        document.keep_service(service_type.name(), None)?;
        let (engine, _) =
            Engine::new(document, service_type.stock_definition(), time_zone("UTC").unwrap())?;
        let case = json!({"name": file, "user": user, "resource": {level.0: level.1}, "kind": "access", "expect": {}});
        let answer = Case::deserialize(case)?.answer(&engine, Tags::Stored)?;
        assert_eq!(answer["allowed"], true, "{file}");
    }
    Ok(())
}

#[derive(Deserialize)]
struct Vector {
    default_time_zone: Option<String>,
    policies: Document,
    cases: Vec<Case>,
}

#[derive(Deserialize)]
struct Case {
    name: String,
    user: String,
    #[serde(default)]
    groups: Vec<String>,
    resource: BTreeMap<String, String>,
    access: Option<String>,
    kind: String,
    time: Option<String>,
    ip: Option<IpAddr>,
    owner: Option<String>,
    tags: Option<Vec<CaseTag>>,
    expect: BTreeMap<String, Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct CaseTag {
    match_type: String,
    #[serde(flatten)]
    tag: document::Tag,
}

#[derive(Clone, Copy, PartialEq)]
enum Tags {
    OfCase,
    Stored,
}

impl Case {
    /// The engine's answer, in the vocabulary of `expect`.
    fn answer(&self, engine: &Engine, source: Tags) -> Result<Value> {
        let levels: Vec<_> = self.resource.iter().map(|(k, v)| (k.as_str(), v.as_str())).collect();
        let Some(mut resource) = engine.resource(&levels) else {
            return Ok(json!({"allowed": false, "policy_id": -1}));
        };
        resource.owner.clone_from(&self.owner);
        let mut tags = Vec::new();
        for CaseTag { match_type, tag } in self.tags.iter().flatten() {
            let place = match match_type.as_str() {
                "SELF" | "SELF_AND_ALL_DESCENDANTS" => Place::Here,
                "ANCESTOR" => Place::Above(1),
                "DESCENDANT" => Place::Below,
                other => return Err(format!("unknown match type {other}").into()),
            };
            tags.push((place, engine.tags.tag(tag)?));
        }
        let tags: Vec<_> = tags.iter().map(|(place, tag)| (*place, tag)).collect();
        let now = match &self.time {
            Some(time) => time.parse(),
            None => Timestamp::from_second(
                SystemTime::now().duration_since(UNIX_EPOCH)?.as_secs().try_into()?,
            ),
        };
        let request = Request {
            user: &engine.user(&self.user, &self.groups),
            resource: &resource,
            tags: (source == Tags::OfCase && self.tags.is_some()).then_some(&tags),
            circumstances: &Fixed(now.map_err(|error| error.to_string())?, self.ip),
        };
        let winner = match self.kind.as_str() {
            "access" => {
                let access = self.access.as_deref().filter(|access| !access.is_empty());
                let decision = engine.decide(&request, access.unwrap_or(ANY));
                let id = decision.policy.and_then(|policy| policy.id).unwrap_or(-1);
                return Ok(json!({"allowed": decision.allowed, "policy_id": id}));
            }
            "mask" => engine.mask(&request),
            "row-filter" => engine.row_filter(&request),
            other => return Err(format!("unknown kind {other}").into()),
        };
        let id = winner.and_then(|winner| winner.policy.id).unwrap_or(-1);
        Ok(match winner.and_then(|winner| winner.rewrite) {
            Some(Rewrite::Mask { kind, expression }) => {
                json!({"policy_id": id, "mask_type": kind, "mask_expr": expression})
            }
            Some(Rewrite::Filter(filter)) => json!({"policy_id": id, "filter": filter}),
            None => json!({"policy_id": id}),
        })
    }
}

struct Fixed(Timestamp, Option<IpAddr>);

impl Circumstances for Fixed {
    fn now(&self) -> Timestamp {
        self.0
    }

    fn address(&self) -> Option<IpAddr> {
        self.1
    }
}

fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// Ranger's data is kept beside the repository, not in it.
fn shared(name: &str) -> Option<PathBuf> {
    let folder = repository().join("../shared/ranger").join(name);
    if !folder.is_dir() {
        assert!(env::var_os("CI").is_none(), "{} is missing", folder.display());
        println!("skipped: {} is missing", folder.display());
        return None;
    }
    Some(folder)
}

fn json_files(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder).map_err(|error| format!("{}: {error}", folder.display()))?;
    let mut paths = entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "json"));
    paths.sort();
    Ok(paths)
}
