//! Shared by this crate's unit tests.

use bytes::Bytes;
use lakegate_model::Dialect;
use proptest::test_runner::{Config, RngSeed};

use crate::{Lexed, Lexing, lex};

pub fn lexed(dialect: Dialect, text: &str) -> Lexed {
    lexed_in(Lexing::new(dialect), text)
}

pub fn lexed_in(lexing: Lexing, text: &str) -> Lexed {
    let lexed = lex(Bytes::copy_from_slice(text.as_bytes()), lexing);
    lexed.unwrap_or_else(|error| panic!("{text}: {error}")).0
}

pub fn mysql_with(setting: &str, value: &str) -> Lexing {
    Lexing::new(Dialect::Mysql).with_setting(setting, &value.into()).unwrap()
}

pub fn mariadb() -> Lexing {
    Lexing::for_server(Dialect::Mysql, "5.5.5-10.11.6-MariaDB-0+deb12u1")
}

pub fn every_lexing() -> Vec<Lexing> {
    let mut all = Dialect::ALL.map(Lexing::new).to_vec();
    all.extend([mariadb(), mysql_with("character_set_client", "latin1")]);
    all.extend(["ANSI", "NO_BACKSLASH_ESCAPES"].map(|mode| mysql_with("sql_mode", mode)));
    all
}

/// The same cases on every run.
pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
