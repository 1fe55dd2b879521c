//! Finds where JSON values end, without reading them.

/// How far one value reaches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Extent {
    pub length: usize,
    /// The arrays and objects directly inside it.
    pub children: usize,
}

impl Extent {
    /// Measures the value that `text` starts with. `None` if there is none, or it is cut short.
    pub fn of(text: &[u8]) -> Option<Self> {
        let length = match text.first()? {
            b'[' | b'{' => return Self::of_nested(text),
            b'"' => string_length(text)?,
            _ => {
                let ends = |byte: &u8| b",]}".contains(byte) || byte.is_ascii_whitespace();
                text.iter().position(ends).unwrap_or(text.len())
            }
        };
        (length > 0).then_some(Self { length, children: 0 })
    }

    fn of_nested(text: &[u8]) -> Option<Self> {
        let (mut at, mut depth, mut children) = (0, 0_usize, 0);
        loop {
            match text.get(at)? {
                b'"' => at += string_length(text.get(at..)?)? - 1,
                b'[' | b'{' => {
                    children += usize::from(depth == 1);
                    depth += 1;
                }
                b']' | b'}' if depth == 1 => return Some(Self { length: at + 1, children }),
                b']' | b'}' => depth -= 1,
                _ => {}
            }
            at += 1;
        }
    }
}

fn string_length(text: &[u8]) -> Option<usize> {
    let mut at = 1;
    loop {
        at += memchr::memchr2(b'"', b'\\', text.get(at..)?)?;
        match text.get(at)? {
            b'"' => return Some(at + 1),
            _ => at += 2,
        }
    }
}

/// A cursor over JSON text. It passes over blanks.
pub(super) struct Scanner<'a> {
    rest: &'a [u8],
}

impl<'a> Scanner<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        Self { rest: text }
    }

    pub fn rest(&self) -> &'a [u8] {
        self.rest
    }

    pub fn is_empty(&self) -> bool {
        self.rest.trim_ascii_start().is_empty()
    }

    /// Takes this punctuation, if it is next.
    pub fn eat(&mut self, mark: u8) -> bool {
        let after = self.rest.trim_ascii_start().strip_prefix(&[mark]);
        self.rest = after.unwrap_or(self.rest);
        after.is_some()
    }

    /// Takes the text of the next value.
    pub fn value(&mut self) -> Option<(&'a [u8], Extent)> {
        let text = self.rest.trim_ascii_start();
        let extent = Extent::of(text)?;
        let (value, rest) = text.split_at_checked(extent.length)?;
        self.rest = rest;
        Some((value, extent))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_ends_where_its_brackets_and_quotes_say() {
        let cases = [
            ("12,3", Some((2, 0))),
            ("null]", Some((4, 0))),
            (r#""a\"]\\",1"#, Some((8, 0))),
            (r#"[["]["],[[1],{"a":[]}]],[]"#, Some((23, 2))),
            ("[]", Some((2, 0))),
            ("[[1]", None),
            (r#"["a]"#, None),
            (r#""a\"#, None),
            ("]", None),
            ("", None),
        ];
        for (text, want) in cases {
            let got = Extent::of(text.as_bytes()).map(|it| (it.length, it.children));
            assert_eq!(got, want, "{text}");
        }
    }
}
