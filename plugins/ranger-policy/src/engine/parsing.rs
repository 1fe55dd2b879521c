//! From a file's bytes to one of Ranger's documents.
//!
//! An unknown key in a policy is refused, since `denyItems` would silently drop its denials. But
//! Ranger adds keys freely, so in a file that it wrote only a near miss is, and others are warned of.

use std::collections::{BTreeMap, BTreeSet};

use serde::de::DeserializeOwned;
use serde_ignored::Path;

const TOP_KEYS: &str = "policies securityZones tagPolicies";
const POLICY_KEYS: &str = "\
    accesses additionalResources allowExceptions conditions dataMaskInfo dataMaskPolicyItems \
    dataMaskType denyExceptions denyPolicyItems endTime filterExpr groups isAllowed isDenyAllElse \
    isEnabled isExcludes policyItems policyPriority policyType recurrences resources roles \
    rowFilterInfo rowFilterPolicyItems startTime timeZone users validitySchedules valueExpr values \
    zoneName";
/// Ranger's keys on which no decision here depends.
const UNUSED_KEYS: [&str; 13] = [
    "conditionExpr",
    "createTime",
    "createdBy",
    "delegateAdmin",
    "description",
    "isAuditEnabled",
    "isRecursive",
    "options",
    "policyLabels",
    "resourceSignature",
    "updateTime",
    "updatedBy",
    "version",
];

/// Gives warnings too.
pub fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Result<(T, Vec<String>), String> {
    let text = str::from_utf8(bytes).map_err(|_| "it is not UTF-8; save it as UTF-8")?;
    let mut json = serde_json::Deserializer::from_str(text.trim_start_matches('\u{feff}'));
    let (mut at_top, mut in_policies, mut is_rangers) = (BTreeSet::new(), BTreeMap::new(), false);
    let document = serde_ignored::deserialize(&mut json, |path| match path {
        Path::Map { parent: Path::Root, key } => _ = at_top.insert(key),
        Path::Map { parent, key } if is_in_policies(parent) => match key.as_str() {
            "guid" => is_rangers = true,
            unused if UNUSED_KEYS.contains(&unused) => {}
            _ => _ = in_policies.entry(key).or_insert_with(|| parent.to_string()),
        },
        _ => {}
    });
    let document = document.and_then(|it| json.end().map(|()| it)).map_err(|it| it.to_string())?;

    for key in &at_top {
        if let (meant, ..=1) = nearest(key, TOP_KEYS) {
            return Err(unknown(key, meant, text));
        }
    }
    let mut warnings = Vec::new();
    for (key, parent) in &in_policies {
        match nearest(key, POLICY_KEYS) {
            (meant, _) if meant == key => {
                return Err(format!("`{key}` has no place in `{}`", parent.replace("?.", "")));
            }
            (meant, 2..) if is_rangers => warnings.push(unknown(key, meant, text)),
            (meant, _) => return Err(unknown(key, meant, text)),
        }
    }
    Ok((document, warnings))
}

fn is_in_policies(path: &Path<'_>) -> bool {
    match path {
        Path::Root => false,
        Path::Map { parent, key } => key == "policies" || is_in_policies(parent),
        Path::Seq { parent, .. }
        | Path::Some { parent }
        | Path::NewtypeStruct { parent }
        | Path::NewtypeVariant { parent } => is_in_policies(parent),
    }
}

/// With the number of edits between them, not counting letter case and separators.
fn nearest<'a>(key: &str, known: &'a str) -> (&'a str, usize) {
    let bare = |key: &str| key.to_ascii_lowercase().replace(['_', '-', ' '], "");
    let distances = known.split(' ').map(|it| (it, strsim::osa_distance(&bare(it), &bare(key))));
    distances.min_by_key(|&(_, distance)| distance).unwrap_or_default()
}

fn unknown(key: &str, meant: &str, text: &str) -> String {
    let quoted = format!("\"{key}\"");
    let line = 1 + text.lines().position(|line| line.contains(&quoted)).unwrap_or(0);
    format!("unknown key `{key}` at line {line}; the nearest is `{meant}`")
}
