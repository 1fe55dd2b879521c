//! Headers that list `name=value`: session properties, prepared statements and credentials.

use crate::DecodeError;
use crate::reader::Decoded;

/// Reads pairs that commas part, and decodes each side as a form does.
pub fn read_pairs(header: &[u8]) -> Decoded<Vec<(String, String)>> {
    let pair = |item: &[u8]| {
        let text = str::from_utf8(item).ok().and_then(|item| item.split_once('='));
        let (name, value) = text.ok_or(DecodeError::Invalid("an entry is not name=value"))?;
        // Some clients encode nothing, and here `&` parts no entries.
        let form = format!("{}={}", name.trim(), value.trim()).replace('&', "%26");
        Ok(form_urlencoded::parse(form.as_bytes()).into_owned().next().unwrap_or_default())
    };
    let items = header.split(|&byte| byte == b',').map(<[u8]>::trim_ascii);
    items.filter(|item| !item.is_empty()).map(pair).collect()
}

/// One entry, in ASCII.
pub fn write_pair(name: &str, value: &str) -> String {
    form_urlencoded::Serializer::new(String::new()).append_pair(name, value).finish()
}
