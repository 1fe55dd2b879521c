use bytes::{BufMut, BytesMut};
use mysql_common::scramble::{scramble_native, scramble_sha256};

use super::ErrPacket;
use crate::DecodeError;
use crate::reader::{Decoded, Put, Reader};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AuthMethod {
    CachingSha2,
    Native,
    Clear,
}

impl AuthMethod {
    pub fn name(self) -> &'static str {
        match self {
            Self::CachingSha2 => "caching_sha2_password",
            Self::Native => "mysql_native_password",
            Self::Clear => "mysql_clear_password",
        }
    }

    pub fn from_name(name: &str) -> Option<Self> {
        [Self::CachingSha2, Self::Native, Self::Clear].into_iter().find(|it| it.name() == name)
    }

    /// A client's first answer to `nonce`. With `Clear` it is the password itself.
    pub fn respond(self, nonce: &[u8], password: &[u8]) -> Vec<u8> {
        match self {
            Self::CachingSha2 => scramble_sha256(nonce, password).map_or(Vec::new(), Vec::from),
            Self::Native => scramble_native(nonce, password).map_or(Vec::new(), Vec::from),
            Self::Clear => [password, &[0]].concat(),
        }
    }
}

/// What a server says during authentication.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum AuthReply {
    /// The payload is an [`OkPacket`](super::OkPacket).
    Ok,
    Err(ErrPacket),
    Switch {
        method: String,
        nonce: Vec<u8>,
    },
    /// `caching_sha2_password` took the scramble. `Ok` follows unasked.
    FastAuthSuccess,
    /// `caching_sha2_password` wants the password: in clear over TLS, or else under RSA.
    PerformFullAuth,
    /// In PEM.
    PublicKey(Vec<u8>),
}

impl AuthReply {
    /// The payload with which a client asks for [`Self::PublicKey`].
    pub const REQUEST_PUBLIC_KEY: &[u8] = &[2];

    pub fn read(payload: &[u8]) -> Decoded<Self> {
        Ok(match payload {
            [0x00, ..] => Self::Ok,
            [0xff, ..] => Self::Err(ErrPacket::read(payload)?),
            [0xfe, body @ ..] => {
                let mut reader = Reader::new(body, "an authentication switch");
                let method = String::from_utf8_lossy(reader.until_nul()).into_owned();
                let nonce = reader.rest().strip_suffix(&[0]).unwrap_or(reader.rest());
                Self::Switch { method, nonce: nonce.to_vec() }
            }
            [0x01, 0x03] => Self::FastAuthSuccess,
            [0x01, 0x04] => Self::PerformFullAuth,
            [0x01, key @ ..] => Self::PublicKey(key.to_vec()),
            _ => return Err(DecodeError::Invalid("an authentication packet is of no known kind")),
        })
    }

    pub fn write(&self, out: &mut BytesMut) {
        match self {
            Self::Ok => out.put_bytes(0, 7),
            Self::Err(error) => error.write(out),
            Self::Switch { method, nonce } => {
                out.put_u8(0xfe);
                out.put_with_nul(method.as_bytes());
                out.put_with_nul(nonce);
            }
            Self::FastAuthSuccess => out.put_slice(&[0x01, 0x03]),
            Self::PerformFullAuth => out.put_slice(&[0x01, 0x04]),
            Self::PublicKey(key) => {
                out.put_u8(0x01);
                out.put_slice(key);
            }
        }
    }
}

/// Ties a password, with its final NUL, to one login before RSA encrypts it. It is its own inverse.
pub fn mask_password(password: &[u8], nonce: &[u8]) -> Vec<u8> {
    password.iter().zip(nonce.iter().cycle()).map(|(byte, mask)| byte ^ mask).collect()
}
