//! Thrift's SASL negotiation, and the PLAIN mechanism of RFC 4616.

use bytes::{BufMut, Bytes, BytesMut};
use lakegate_model::Secret;

use super::frame::take_sized;
use super::thrift::write_string;
use crate::DecodeError;
use crate::reader::Decoded;

pub const PLAIN: &[u8] = b"PLAIN";

/// The byte before each payload of the negotiation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// Names the mechanism.
    Start = 1,
    Ok = 2,
    /// The message was understood and is refused. The payload says why.
    Bad = 3,
    /// The message was not understood. The payload says why.
    Error = 4,
    Complete = 5,
}

/// `Ok(None)` asks for more bytes and consumes none.
pub fn take(buffer: &mut BytesMut, limit: usize) -> Decoded<Option<(Step, Bytes)>> {
    let Some(&first) = buffer.first() else { return Ok(None) };
    let steps = [Step::Start, Step::Ok, Step::Bad, Step::Error, Step::Complete];
    let step = steps.into_iter().find(|&step| step as u8 == first);
    let step = step.ok_or(DecodeError::Invalid("the peer does not speak SASL"))?;
    Ok(take_sized(buffer, 1, limit)?.map(|payload| (step, payload)))
}

pub fn write(out: &mut BytesMut, step: Step, payload: &[u8]) {
    out.put_u8(step as u8);
    write_string(payload, out);
}

/// Writes all that a client has to say. The server answers [`Step::Complete`] or refuses.
pub fn write_login(out: &mut BytesMut, user: &str, password: &str) {
    write(out, Step::Start, PLAIN);
    write(out, Step::Ok, ["", user, password].join("\0").as_bytes());
}

#[derive(Debug)]
pub struct Credentials {
    /// Whom the user asks to act for, or empty.
    pub acting_for: String,
    pub user: String,
    pub password: Secret,
}

impl Credentials {
    pub fn read(payload: &[u8]) -> Decoded<Self> {
        let mut parts = str::from_utf8(payload).unwrap_or_default().splitn(3, '\0');
        match (parts.next(), parts.next(), parts.next()) {
            (Some(acting_for), Some(user), Some(password)) => Ok(Self {
                acting_for: acting_for.into(),
                user: user.into(),
                password: Secret::new(password),
            }),
            _ => Err(DecodeError::Invalid("PLAIN credentials are two names and a password")),
        }
    }
}
