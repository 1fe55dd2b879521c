//! The connection phase, as a client.

use std::fmt::Display;
use std::net::SocketAddr;
use std::sync::Arc;

use bytes::{BufMut, BytesMut};
use lakegate_model::{AffectedRows, Error, ErrorKind, Result, Secret};
use lakegate_wire::mysql::{AuthMethod, AuthReply, Capabilities, Command, ErrPacket, Greeting};
use lakegate_wire::mysql::{HandshakeResponse, UTF8MB4, mask_password};
use rsa::pkcs8::DecodePublicKey;
use rsa::{Oaep, PublicKey};
use rustls::ClientConfig;
use tokio::net::ToSocketAddrs;

use super::link::Link;
use crate::socket::Socket;

/// Never multi-statements, `LOCAL INFILE`, compression or query attributes: the engine must get one
/// judged statement and nothing else.
const WANTED: Capabilities = REQUIRED
    .union(Capabilities::CLIENT_LONG_PASSWORD)
    .union(Capabilities::CLIENT_LONG_FLAG)
    .union(Capabilities::CLIENT_TRANSACTIONS)
    .union(Capabilities::CLIENT_MULTI_RESULTS)
    .union(Capabilities::CLIENT_PS_MULTI_RESULTS)
    .union(Capabilities::CLIENT_PLUGIN_AUTH)
    .union(Capabilities::CLIENT_DEPRECATE_EOF);
const REQUIRED: Capabilities =
    Capabilities::CLIENT_PROTOCOL_41.union(Capabilities::CLIENT_SECURE_CONNECTION);
const MAX_PACKET: u32 = 1 << 30;
/// The longest honest exchange is a switch, a demand for the password, a key and OK.
const MAX_ROUNDS: usize = 8;

/// A pool's service account.
pub struct Account {
    pub user: String,
    pub password: Secret,
    pub tls: Option<Arc<ClientConfig>>,
}

/// What is needed to log in again, on the same connection or beside it.
#[derive(Clone)]
pub struct Login {
    account: Arc<Account>,
    host: String,
    /// A name may stand for several servers, and a connection id means something on one only.
    peer: SocketAddr,
    pub version: String,
    pub connection_id: u32,
    pub affected_rows: AffectedRows,
    method: AuthMethod,
    nonce: Vec<u8>,
}

impl Account {
    pub async fn log_in(
        self: &Arc<Self>,
        address: impl ToSocketAddrs,
        host: &str,
        affected_rows: AffectedRows,
    ) -> Result<(Link, Login)> {
        let (socket, peer) = Socket::connect(address).await.map_err(refused)?;
        let (mut link, mut sequence) = (Link::new(socket), 0);
        let greeting = link.read(&mut sequence).await?;
        if greeting.first() == Some(&0xff) {
            return Err(ErrPacket::read(&greeting).map_err(refused)?.into());
        }
        let greeting = Greeting::read(&greeting).map_err(refused)?;

        let mut wanted = WANTED;
        wanted.set(Capabilities::CLIENT_FOUND_ROWS, affected_rows == AffectedRows::Matched);
        wanted.set(Capabilities::CLIENT_SSL, self.tls.is_some());
        let capabilities = wanted & greeting.capabilities;
        if !capabilities.contains(Capabilities::CLIENT_PROTOCOL_41) {
            return Err(refused("it does not speak MySQL's protocol 4.1"));
        }
        link.agree(capabilities);

        // Never `Clear`, which a server has to ask for with a switch.
        let method = match AuthMethod::from_name(&greeting.auth_method) {
            Some(AuthMethod::CachingSha2) => AuthMethod::CachingSha2,
            _ => AuthMethod::Native,
        };
        let Greeting { version, connection_id, nonce, metadata, .. } = greeting;
        let (account, host) = (self.clone(), host.to_owned());
        let mut login =
            Login { account, host, peer, version, connection_id, affected_rows, method, nonce };
        let response = HandshakeResponse {
            capabilities,
            metadata,
            max_packet: MAX_PACKET,
            collation: UTF8MB4.into(),
            user: self.user.clone(),
            auth_response: login.scramble(),
            database: String::new(),
            auth_method: method.name().to_owned(),
            attributes: Vec::new(),
        };
        if let Some(tls) = &self.tls {
            // Bytes sent ahead in the clear would later be read as if they had come through TLS.
            if !capabilities.contains(Capabilities::CLIENT_SSL) || link.has_unread_bytes() {
                return Err(refused("it does not offer TLS, which the pool's `tls` asks for"));
            }
            link.write(&mut sequence, |out| response.write_ssl_request(out)).await;
            link.socket.secure(tls.clone(), &login.host).await.map_err(|cause| {
                // The cause may name the backend.
                tracing::warn!(%peer, %cause, "TLS to a backend failed");
                refused("TLS failed, or its certificate is not trusted; the log has the cause")
            })?;
        }
        link.write(&mut sequence, |out| response.write(out)).await;
        login.authenticate(&mut link, sequence).await?;
        Ok((link, login))
    }
}

impl Login {
    /// Another connection to the same server.
    pub async fn beside(&self) -> Result<Link> {
        Ok(self.account.log_in(self.peer, &self.host, self.affected_rows).await?.0)
    }

    /// Starts a new session on `link`. `COM_RESET_CONNECTION` would keep its schema.
    pub async fn again(&mut self, link: &mut Link) -> Result<()> {
        let (scramble, mut body, mut sequence) = (self.scramble(), BytesMut::new(), 0);
        let user = [self.account.user.as_bytes(), &[0, scramble.len() as u8], &scramble].concat();
        body.put_slice(&user);
        // No schema.
        body.put_u8(0);
        body.put_u16_le(UTF8MB4.into());
        body.put_slice(self.method.name().as_bytes());
        body.put_u8(0);
        let command = Command::ChangeUser(body.freeze());
        link.write(&mut sequence, |out| command.write(out, WANTED)).await;
        self.authenticate(link, sequence).await
    }

    async fn authenticate(&mut self, link: &mut Link, mut sequence: u8) -> Result<()> {
        let is_secure = self.account.tls.is_some();
        let password = AuthMethod::Clear.respond(&[], self.account.password.expose().as_bytes());
        for _ in 0..MAX_ROUNDS {
            let answer = match AuthReply::read(&link.read(&mut sequence).await?).map_err(refused)? {
                AuthReply::Ok => return Ok(()),
                AuthReply::Err(error) => return Err(error.into()),
                AuthReply::FastAuthSuccess => continue,
                AuthReply::Switch { method, nonce } => {
                    self.method = AuthMethod::from_name(&method)
                        .filter(|method| is_secure || *method != AuthMethod::Clear)
                        .ok_or_else(|| {
                            refused(format!("it wants {method}, which is unsupported or needs TLS"))
                        })?;
                    self.nonce = nonce;
                    self.scramble()
                }
                AuthReply::PerformFullAuth if is_secure => password.clone(),
                AuthReply::PerformFullAuth => AuthReply::REQUEST_PUBLIC_KEY.to_vec(),
                AuthReply::PublicKey(pem) => encrypt(&mask_password(&password, &self.nonce), &pem)?,
            };
            link.write(&mut sequence, |out| out.put_slice(&answer)).await;
        }
        Err(refused("its authentication does not end"))
    }

    fn scramble(&self) -> Vec<u8> {
        self.method.respond(&self.nonce, self.account.password.expose().as_bytes())
    }
}

fn encrypt(secret: &[u8], pem: &[u8]) -> Result<Vec<u8>> {
    let key = PublicKey::from_public_key_pem(&String::from_utf8_lossy(pem))
        .map_err(|cause| refused(format!("cannot read its RSA key: {cause}")))?;
    key.encrypt(&mut rand::rng(), Oaep::<sha1::Sha1>::new(), secret)
        .map_err(|cause| refused(format!("cannot encrypt with its RSA key: {cause}")))
}

fn refused(cause: impl Display) -> Error {
    Error::new(ErrorKind::Unavailable, cause.to_string())
}
