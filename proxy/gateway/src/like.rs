/// SQL's `LIKE` ignoring case, in time proportional to the product of the lengths. With no pattern,
/// every name matches.
pub(crate) fn is_like(name: &str, pattern: Option<&str>) -> bool {
    let Some(pattern) = pattern.map(str::to_lowercase) else { return true };
    let name: Vec<char> = name.to_lowercase().chars().collect();
    // Whether the pattern so far matches the first `i` characters.
    let mut matches = vec![false; name.len() + 1];
    matches[0] = true;
    let mut pattern = pattern.chars();
    while let Some(symbol) = pattern.next() {
        if symbol == '%' {
            (1..matches.len()).for_each(|i| matches[i] |= matches[i - 1]);
            continue;
        }
        let wanted = match symbol {
            '_' => None,
            '\\' => pattern.next().or(Some('\\')),
            plain => Some(plain),
        };
        for i in (1..matches.len()).rev() {
            matches[i] = matches[i - 1] && wanted.is_none_or(|wanted| wanted == name[i - 1]);
        }
        matches[0] = false;
    }
    matches[name.len()]
}

#[cfg(test)]
mod tests {
    use super::is_like;

    #[test]
    fn patterns_match_as_in_sql() {
        let cases = [
            ("emp", "emp", true),
            ("emp", "em", false),
            ("Emp", "eMP", true),
            ("emp", "%", true),
            ("", "%", true),
            ("emp", "e%p", true),
            ("emp", "%x%", false),
            ("sql_mode", "sql_m_de", true),
            ("sqlxmode", r"sql\_mode", false),
            ("東京", "_京", true),
        ];
        for (name, pattern, want) in cases {
            assert_eq!(is_like(name, Some(pattern)), want, "{name} LIKE {pattern}");
        }
    }
}
