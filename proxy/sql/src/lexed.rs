//! One statement and its tokens.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use bytes::Bytes;
use lakegate_model::Dialect;

use crate::{Lexing, quoting};

/// One statement, split as its engine would split it. [`lex`](crate::lex) makes one.
#[derive(Clone)]
pub struct Lexed {
    pub(crate) text: Bytes,
    pub(crate) lexing: Lexing,
    pub(crate) tokens: Vec<Token>,
    pub(crate) shape: Vec<u8>,
}

impl Lexed {
    /// What the engine is to get: the statement without its `;`.
    ///
    /// Where engines or their versions could disagree about a comment, our reading is made
    /// explicit: the comment is blanked, or only its markers if its contents run.
    pub fn text(&self) -> &Bytes {
        &self.text
    }

    /// The text with a space for each byte of its comments. Its lines and its length stay.
    pub fn without_comments(&self) -> Vec<u8> {
        let blank = |&byte: &u8| if byte == b'\n' { byte } else { b' ' };
        let mut text: Vec<_> = self.text.iter().map(blank).collect();
        for (at, token) in self.tokens.iter().enumerate() {
            text[token.start as usize..token.end as usize].copy_from_slice(self.raw(at));
        }
        text
    }

    pub fn lexing(&self) -> Lexing {
        self.lexing
    }

    /// Without blanks and comments. The live contents of `/*! */` are ordinary tokens.
    pub fn tokens(&self) -> &[Token] {
        &self.tokens
    }

    /// The tokens with literals blanked. Statements of one shape have the same kinds of token at
    /// the same indexes, and differ only in literals, comments and blanks that mean nothing.
    pub fn shape(&self) -> &[u8] {
        &self.shape
    }

    /// The token as written. Empty past the end.
    pub fn raw(&self, token: usize) -> &[u8] {
        let span = self.tokens.get(token).map(|token| token.start as usize..token.end as usize);
        span.and_then(|span| self.text.get(span)).unwrap_or_default()
    }

    /// A word or quoted name, unquoted.
    pub fn name(&self, token: usize) -> Option<Cow<'_, str>> {
        let raw = str::from_utf8(self.raw(token)).ok();
        match self.token_kind(token)? {
            TokenKind::Word => raw.map(Cow::Borrowed),
            TokenKind::QuotedName => quoting::unquote_name(raw?),
            _ => None,
        }
    }

    /// A string literal, unescaped. `None` also for one whose escapes name no character.
    pub fn string(&self, token: usize) -> Option<Cow<'_, [u8]>> {
        let has_own_escape =
            || self.lexing.dialect == Dialect::Trino && self.is_keyword(token + 1, "UESCAPE");
        if self.token_kind(token)? != TokenKind::String || has_own_escape() {
            return None;
        }
        quoting::unquote_string(self.raw(token), self.lexing)
    }

    /// Whether the token is this unquoted word, in any case. False past the end.
    pub fn is_keyword(&self, token: usize, upper: &str) -> bool {
        self.token_kind(token) == Some(TokenKind::Word)
            && self.raw(token).eq_ignore_ascii_case(upper.as_bytes())
    }

    /// Whether no blank or comment stands before the token.
    ///
    /// To MySQL a word that touches a dot is never a keyword, and `count (` is not `count(`. So
    /// there the shape records this for `.`, `(` and a word after `.`.
    pub fn touches_previous(&self, token: usize) -> bool {
        let previous = token.checked_sub(1).and_then(|previous| self.tokens.get(previous));
        previous.zip(self.tokens.get(token)).is_some_and(|(left, right)| left.end == right.start)
    }

    /// The text from the first of these tokens to the last, with the blanks and comments between.
    pub(crate) fn source(&self, tokens: Range<usize>) -> &[u8] {
        let tokens = self.tokens.get(tokens).unwrap_or_default();
        let ends = tokens.first().zip(tokens.last());
        ends.map_or(&[], |(first, last)| &self.text[first.start as usize..last.end as usize])
    }

    /// The items of a comma-separated list. `None` if one is empty, or the brackets do not pair up.
    pub(crate) fn items(&self, list: Range<usize>) -> Option<Vec<Range<usize>>> {
        let (mut items, mut start, mut awaited) = (Vec::new(), list.start, Vec::new());
        for token in list.clone() {
            match self.raw(token) {
                b"(" => awaited.push(b')'),
                b"[" => awaited.push(b']'),
                b"{" => awaited.push(b'}'),
                &[close @ (b')' | b']' | b'}')] => _ = awaited.pop().filter(|&it| it == close)?,
                b"," if awaited.is_empty() => {
                    items.push(start..token);
                    start = token + 1;
                }
                _ => {}
            }
        }
        items.push(start..list.end);
        (awaited.is_empty() && items.iter().all(|item| !item.is_empty())).then_some(items)
    }

    pub(crate) fn token_kind(&self, token: usize) -> Option<TokenKind> {
        self.tokens.get(token).map(|token| token.kind)
    }
}

/// Leaves out literals, which may be secrets.
impl fmt::Debug for Lexed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Lexed").field(&self.redacted()).finish()
    }
}

/// A token's kind, and its place in [`Lexed::text`] in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Token {
    pub kind: TokenKind,
    pub start: u32,
    pub end: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TokenKind {
    /// A keyword, an unquoted name, or a character set introducer such as `_utf8mb4`.
    Word,
    QuotedName,
    /// With its prefix, if any: `N'…'`, `r'…'`, `U&'…'`. Adjacent strings are a token each.
    String,
    /// `x'…'`, and MySQL's `b'…'`, `0x…` and `0b…`.
    Blob,
    Number,
    Parameter,
    /// The whole of `@a`, `` @`a` `` or `@'a'`.
    UserVariable,
    /// The whole of `@@a` or `@@session.a`.
    SystemVariable,
    /// An operator or punctuation, by longest match.
    Symbol,
    /// The whole of `/*+ … */`, in the dialects that have hints.
    Hint,
}

impl TokenKind {
    pub fn is_literal(self) -> bool {
        matches!(self, Self::String | Self::Blob | Self::Number)
    }
}
