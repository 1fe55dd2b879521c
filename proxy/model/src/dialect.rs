use std::fmt;

use serde::Deserialize;

/// A family of SQL. Doris and StarRocks write MySQL's, and Hive writes Spark's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Dialect {
    Mysql,
    Spark,
    Trino,
    Sqlite,
}

impl Dialect {
    pub const ALL: [Self; 4] = [Self::Mysql, Self::Spark, Self::Trino, Self::Sqlite];

    pub fn name(self) -> &'static str {
        match self {
            Self::Mysql => "mysql",
            Self::Spark => "spark",
            Self::Trino => "trino",
            Self::Sqlite => "sqlite",
        }
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|dialect| dialect.name() == name)
    }
}

impl fmt::Display for Dialect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
