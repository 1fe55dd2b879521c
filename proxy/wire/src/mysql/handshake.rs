use bytes::{BufMut, BytesMut};

use super::{Capabilities, Metadata, Status};
use crate::DecodeError;
use crate::reader::{Decoded, Put, Reader};

const PROTOCOL_VERSION: u8 = 10;
/// The greeting carries this much of the nonce early, where old clients look for it.
const NONCE_HEAD: usize = 8;
const SSL_REQUEST_LENGTH: usize = 32;
/// MariaDB's peers clear this bit, and put capabilities of their own at the end of the filler.
const CLIENT_MYSQL: Capabilities = Capabilities::CLIENT_LONG_PASSWORD;
const MARIADB_EXTENDED_METADATA: u32 = 1 << 3;

/// `HandshakeV10`, the server's first packet.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Greeting {
    pub version: String,
    pub connection_id: u32,
    pub nonce: Vec<u8>,
    pub capabilities: Capabilities,
    pub metadata: Metadata,
    pub collation: u8,
    pub status: Status,
    pub auth_method: String,
}

impl Greeting {
    pub fn read(payload: &[u8]) -> Decoded<Self> {
        let mut reader = Reader::new(payload, "the greeting");
        if !reader.eat(PROTOCOL_VERSION) {
            return Err(DecodeError::Invalid("the peer does not speak MySQL's protocol 10"));
        }
        let version = String::from_utf8_lossy(reader.until_nul()).into_owned();
        let connection_id = reader.u32()?;
        let mut nonce = reader.take(NONCE_HEAD)?.to_vec();
        reader.take(1)?;
        let (low, collation, status) = (reader.u16()?, reader.u8()?, reader.u16()?);
        let capabilities = u32::from(reader.u16()?) << 16 | u32::from(low);
        let tail_length = usize::from(reader.u8()?).saturating_sub(NONCE_HEAD).max(13);
        let capabilities = Capabilities::from_bits_retain(capabilities);
        reader.take(6)?;
        let metadata = read_metadata(&mut reader, capabilities)?;
        nonce.extend(reader.take(tail_length - 1)?);
        reader.take(1)?;
        Ok(Self {
            version,
            connection_id,
            nonce,
            capabilities,
            metadata,
            collation,
            status: Status::from_bits_retain(status),
            auth_method: String::from_utf8_lossy(reader.until_nul()).into_owned(),
        })
    }

    pub fn write(&self, out: &mut BytesMut) {
        let (head, tail) = self.nonce.split_at(NONCE_HEAD.min(self.nonce.len()));
        let (capabilities, mariadb_capabilities) = bits(self.capabilities, self.metadata);
        out.put_u8(PROTOCOL_VERSION);
        out.put_with_nul(self.version.as_bytes());
        out.put_u32_le(self.connection_id);
        out.put_with_nul(head);
        out.put_u16_le(capabilities as u16);
        out.put_u8(self.collation);
        out.put_u16_le(self.status.bits());
        out.put_u16_le((capabilities >> 16) as u16);
        out.put_u8((self.nonce.len() + 1) as u8);
        out.put_bytes(0, 6);
        out.put_u32_le(mariadb_capabilities);
        out.put_with_nul(tail);
        out.put_with_nul(self.auth_method.as_bytes());
    }
}

/// `HandshakeResponse41`, or the like fields of `COM_CHANGE_USER`. It may hold a password, so it has
/// no `Debug`.
#[derive(Clone, PartialEq, Eq)]
pub struct HandshakeResponse {
    pub capabilities: Capabilities,
    pub metadata: Metadata,
    pub max_packet: u32,
    /// Zero where `COM_CHANGE_USER` leaves it out.
    pub collation: u16,
    pub user: String,
    pub auth_response: Vec<u8>,
    /// Empty for none.
    pub database: String,
    pub auth_method: String,
    pub attributes: Vec<(String, String)>,
}

impl HandshakeResponse {
    /// Whether this is the short form, after which the client starts TLS.
    pub fn is_ssl_request(payload: &[u8]) -> bool {
        let claimed = Reader::new(payload, "").u32().map(Capabilities::from_bits_retain);
        payload.len() == SSL_REQUEST_LENGTH
            && claimed.is_ok_and(|claimed| claimed.contains(Capabilities::CLIENT_SSL))
    }

    /// Clients claim capabilities that were not `offered`. Those are dropped.
    pub fn read(payload: &[u8], offered: Capabilities) -> Decoded<Self> {
        let mut reader = Reader::new(payload, "the handshake response");
        let claimed = Capabilities::from_bits_retain(reader.u32()?);
        let capabilities = claimed & offered;
        if !capabilities.contains(Capabilities::CLIENT_PROTOCOL_41) {
            return Err(DecodeError::Invalid("the client does not speak MySQL's protocol 4.1"));
        }
        let (max_packet, collation) = (reader.u32()?, reader.u8()?.into());
        reader.take(19)?;
        let metadata = read_metadata(&mut reader, claimed)?;
        let user = name(reader.until_nul())?;
        let length = if capabilities.contains(Capabilities::CLIENT_PLUGIN_AUTH_LENENC_CLIENT_DATA) {
            reader.length()?
        } else {
            reader.u8()?.into()
        };
        let auth_response = reader.take(length)?.to_vec();
        let has_database = capabilities.contains(Capabilities::CLIENT_CONNECT_WITH_DB);
        let database = if has_database { name(reader.until_nul())? } else { String::new() };
        let (auth_method, attributes) = read_ending(reader, capabilities)?;
        Ok(Self {
            capabilities,
            metadata,
            max_packet,
            collation,
            user,
            auth_response,
            database,
            auth_method,
            attributes,
        })
    }

    /// Reads what follows the command byte of `COM_CHANGE_USER`.
    pub fn read_change_user(body: &[u8], capabilities: Capabilities) -> Decoded<Self> {
        let mut reader = Reader::new(body, "COM_CHANGE_USER");
        let user = name(reader.until_nul())?;
        let length = reader.u8()?.into();
        let auth_response = reader.take(length)?.to_vec();
        let database = name(reader.until_nul())?;
        let collation = if reader.is_empty() { 0 } else { reader.u16()? };
        let (auth_method, attributes) = read_ending(reader, capabilities)?;
        Ok(Self {
            capabilities,
            metadata: Metadata::Standard,
            max_packet: 0,
            collation,
            user,
            auth_response,
            database,
            auth_method,
            attributes,
        })
    }

    /// Writes the short form, which asks for TLS. The long form starts with the same bytes.
    pub fn write_ssl_request(&self, out: &mut BytesMut) {
        let (capabilities, mariadb_capabilities) = bits(self.capabilities, self.metadata);
        out.put_u32_le(capabilities);
        out.put_u32_le(self.max_packet);
        out.put_u8(self.collation as u8);
        out.put_bytes(0, 19);
        out.put_u32_le(mariadb_capabilities);
    }

    pub fn write(&self, out: &mut BytesMut) {
        self.write_ssl_request(out);
        out.put_with_nul(self.user.as_bytes());
        // Below 251 bytes, which every scramble is, the two forms of this length are the same.
        out.put_lenenc_bytes(&self.auth_response);
        if self.capabilities.contains(Capabilities::CLIENT_CONNECT_WITH_DB) {
            out.put_with_nul(self.database.as_bytes());
        }
        if self.capabilities.contains(Capabilities::CLIENT_PLUGIN_AUTH) {
            out.put_with_nul(self.auth_method.as_bytes());
        }
        if self.capabilities.contains(Capabilities::CLIENT_CONNECT_ATTRS) {
            let mut block = Vec::new();
            for (key, value) in &self.attributes {
                block.put_lenenc_bytes(key.as_bytes());
                block.put_lenenc_bytes(value.as_bytes());
            }
            out.put_lenenc_bytes(&block);
        }
    }
}

fn read_metadata(reader: &mut Reader, capabilities: Capabilities) -> Decoded<Metadata> {
    let is_extended =
        reader.u32()? & MARIADB_EXTENDED_METADATA != 0 && !capabilities.contains(CLIENT_MYSQL);
    Ok(if is_extended { Metadata::Extended } else { Metadata::Standard })
}

/// The standard capabilities, and MariaDB's.
fn bits(capabilities: Capabilities, metadata: Metadata) -> (u32, u32) {
    match metadata {
        Metadata::Standard => (capabilities.bits(), 0),
        Metadata::Extended => {
            (capabilities.difference(CLIENT_MYSQL).bits(), MARIADB_EXTENDED_METADATA)
        }
    }
}

fn read_ending(
    mut reader: Reader,
    capabilities: Capabilities,
) -> Decoded<(String, Vec<(String, String)>)> {
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    let (mut method, mut attributes) = (String::new(), Vec::new());
    if capabilities.contains(Capabilities::CLIENT_PLUGIN_AUTH) {
        method = text(reader.until_nul());
    }
    if capabilities.contains(Capabilities::CLIENT_CONNECT_ATTRS) && !reader.is_empty() {
        let mut block = Reader::new(reader.lenenc_bytes()?, "a connection attribute");
        while !block.is_empty() {
            attributes.push((text(block.lenenc_bytes()?), text(block.lenenc_bytes()?)));
        }
    }
    Ok((method, attributes))
}

/// Names decide access, so two different ones must never read as the same.
pub(super) fn name(bytes: &[u8]) -> Decoded<String> {
    String::from_utf8(bytes.to_vec()).map_err(|_| DecodeError::Invalid("a name is not UTF-8"))
}
