use std::ops::Deref;

use serde::Deserialize;

use crate::Caller;

/// The `user`, `group` and `workspace` keys of a rule. Put it in the rule with `#[serde(flatten)]`.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Audience {
    user: Option<OneOrMore>,
    group: Option<OneOrMore>,
    workspace: Option<OneOrMore>,
}

impl Audience {
    /// Whether each key that is given matches. Letter case counts.
    pub fn includes(&self, caller: &impl Caller) -> bool {
        self.user.as_ref().is_none_or(|users| users.contains(&caller.user()))
            && self.group.as_ref().is_none_or(|groups| groups.contains_any(caller.groups()))
            && self.workspace.as_ref().is_none_or(|names| names.contains_any(caller.workspace()))
    }
}

/// A setting that is a string or a list of strings. An empty list is refused, as it could mean
/// either everything or nothing.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "Written")]
pub struct OneOrMore(Vec<String>);

impl OneOrMore {
    fn contains_any(&self, values: impl IntoIterator<Item = String>) -> bool {
        values.into_iter().any(|value| self.contains(&value))
    }
}

impl Deref for OneOrMore {
    type Target = [String];

    fn deref(&self) -> &[String] {
        &self.0
    }
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a string or a list of strings")]
enum Written {
    One(String),
    List(Vec<String>),
}

impl TryFrom<Written> for OneOrMore {
    type Error = &'static str;

    fn try_from(written: Written) -> Result<Self, Self::Error> {
        match written {
            Written::One(value) => Ok(Self(vec![value])),
            Written::List(values) if values.is_empty() => Err("a list needs at least one value"),
            Written::List(values) => Ok(Self(values)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::TestCaller;

    #[test]
    fn every_key_that_is_given_must_match() {
        let caller = TestCaller::named("analyst").in_groups(&["a", "b"]).in_workspace("sales");
        let session = caller.session();
        let cases = [
            ("{}", Some(true)),
            (r#"{"user": "analyst"}"#, Some(true)),
            (r#"{"user": "Analyst"}"#, Some(false)),
            (r#"{"group": ["b", "c"], "workspace": "sales"}"#, Some(true)),
            (r#"{"group": "c", "workspace": "sales"}"#, Some(false)),
            (r#"{"group": "a", "workspace": ["guests"]}"#, Some(false)),
            (r#"{"group": []}"#, None),
            (r#"{"user": 1}"#, None),
        ];
        for (json, want) in cases {
            let audience = serde_json::from_str::<Audience>(json).ok();
            assert_eq!(audience.map(|audience| audience.includes(&session)), want, "{json}");
        }
    }
}
