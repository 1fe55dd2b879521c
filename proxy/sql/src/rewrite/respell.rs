//! Writes tokens for another lexing. Quotes and escapes change and comments go; functions and
//! operators stay as they are, and mean what the other engine says.

use std::ops::Range;

use bytes::Bytes;
use lakegate_model::{Dialect, Error, ErrorKind, Result};

use crate::lexing::Charset;
use crate::quoting::blob_literal;
use crate::{Lexed, Lexing, TokenKind, lex};

/// Who wrote the text.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Author {
    Client,
    /// Its strings name their character set, or MySQL would convert them to one that the client
    /// chose, which may lack their characters.
    Plugin,
}

pub(crate) fn respell(
    lexed: &Lexed,
    tokens: Range<usize>,
    target: Lexing,
    author: Author,
) -> Result<Vec<u8>> {
    let (mut output, mut written) = (Vec::new(), 0);
    let mut speller = Speller { lexed, target, author, next: tokens.start, end: tokens.end };
    while speller.next < tokens.end {
        let token = speller.next;
        let spelled = speller.spell().ok_or_else(|| no_spelling(lexed, token, target))?;
        let is_tight = |token| matches!(lexed.raw(token), b"(" | b")" | b"," | b".");
        let touches = lexed.touches_previous(token) && (is_tight(token) || is_tight(token - 1));
        for (index, text) in spelled.iter().enumerate() {
            if written > 0 && (index > 0 || !touches) {
                output.push(b' ');
            }
            output.extend_from_slice(text);
            written += 1;
        }
    }
    // The proof that nothing has become a comment, a quote or two tokens, as `[a]` or `<=>` would.
    match lex(Bytes::copy_from_slice(&output), target) {
        Ok((again, None)) if again.tokens().len() == written => Ok(output),
        _ => {
            let message = format!("{} would split this text differently", target.dialect);
            Err(Error::new(ErrorKind::Unsupported, message))
        }
    }
}

struct Speller<'a> {
    lexed: &'a Lexed,
    target: Lexing,
    author: Author,
    next: usize,
    end: usize,
}

impl Speller<'_> {
    /// Takes a token, or all the tokens of one string, and gives the target's tokens for it.
    fn spell(&mut self) -> Option<Vec<Vec<u8>>> {
        let (lexed, token) = (self.lexed, self.next);
        let (kind, raw) = (lexed.token_kind(token)?, lexed.raw(token));
        if kind == TokenKind::String || self.at_introducer() {
            return self.string();
        }
        self.next += 1;
        let same_dialect = lexed.lexing().dialect == self.target.dialect;
        let text = match kind {
            TokenKind::Word if is_plain_word(raw) || (same_dialect && raw.is_ascii()) => raw.into(),
            TokenKind::Word | TokenKind::QuotedName => {
                self.target.checked_name(&lexed.name(token)?).ok()?.into()
            }
            TokenKind::Symbol => raw.into(),
            // Its `"` might be read by the other rule, and a hint is only advice.
            TokenKind::Hint if !same_dialect || raw.contains(&b'"') => return Some(Vec::new()),
            _ if same_dialect && !raw.contains(&b'\\') => raw.into(),
            TokenKind::Parameter if raw == b"?" => raw.into(),
            TokenKind::Number if str::from_utf8(raw).ok()?.parse::<f64>().is_ok() => raw.into(),
            TokenKind::Blob => match raw {
                [b'0', b'x', digits @ ..] | [b'x' | b'X', b'\'', digits @ .., b'\''] => {
                    blob_literal(&hex::decode(digits).ok()?).into()
                }
                _ => return None,
            },
            _ => return None,
        };
        Some(vec![text])
    }

    fn at_introducer(&self) -> bool {
        self.lexed.lexing().dialect == Dialect::Mysql
            && self.lexed.raw(self.next).starts_with(b"_")
            && self.is_string(self.next + 1)
    }

    fn is_string(&self, token: usize) -> bool {
        token < self.end && self.lexed.token_kind(token) == Some(TokenKind::String)
    }

    fn string(&mut self) -> Option<Vec<Vec<u8>>> {
        let (source, target) = (self.lexed.lexing(), self.target);
        let introducer = self.at_introducer().then(|| self.lexed.raw(self.next));
        self.next += usize::from(introducer.is_some());
        let mut value = self.lexed.string(self.next)?.into_owned();
        self.next += 1;
        // MySQL and Spark join adjacent strings. Elsewhere the second is an alias or an error.
        while self.is_string(self.next) {
            if !matches!(source.dialect, Dialect::Mysql | Dialect::Spark) {
                return None;
            }
            value.extend_from_slice(&self.lexed.string(self.next)?);
            self.next += 1;
        }
        let quoted = || target.quote_string(&value).ok();
        let is_utf8 = match introducer {
            Some(name) if target.dialect == Dialect::Mysql => {
                return Some(vec![name.into(), quoted()?]);
            }
            Some(name) => match name.to_ascii_lowercase().as_slice() {
                b"_binary" => return Some(vec![blob_literal(&value).into()]),
                b"_utf8" | b"_utf8mb3" | b"_utf8mb4" => true,
                _ => return None,
            },
            None => source.charset == Charset::Utf8,
        };
        let needs_introducer = match self.author {
            Author::Client => is_utf8 && target.charset != Charset::Utf8,
            Author::Plugin => target.dialect == Dialect::Mysql,
        };
        let reads_alike = (source.dialect, source.charset) == (target.dialect, target.charset);
        if value.is_ascii() || (reads_alike && !needs_introducer) {
            return Some(vec![quoted()?]);
        }
        if !is_utf8 || str::from_utf8(&value).is_err() {
            return None;
        }
        Some(if needs_introducer { vec![b"_utf8mb4".into(), quoted()?] } else { vec![quoted()?] })
    }
}

fn is_plain_word(word: &[u8]) -> bool {
    word.first().is_some_and(|first| !first.is_ascii_digit())
        && word.iter().all(|&byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

fn no_spelling(lexed: &Lexed, token: usize, target: Lexing) -> Error {
    let what = match lexed.token_kind(token) {
        Some(kind) if kind.is_literal() => "one of the literals".into(),
        _ => String::from_utf8_lossy(lexed.raw(token)),
    };
    let message = format!("{what} has no safe spelling for the {} engine", target.dialect);
    Error::new(ErrorKind::Unsupported, message)
}
