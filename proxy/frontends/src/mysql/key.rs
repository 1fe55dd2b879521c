//! The RSA key under which a client without TLS sends its token.
//!
//! There is one for the process, made on first need. All work with it is off the I/O threads.

use std::sync::LazyLock;

use lakegate_model::{Error, ErrorKind, Result};
use rsa::PrivateKey;
use rsa::pkcs8::{EncodePublicKey, LineEnding};
use sha1::Sha1;

const BITS: usize = 2048;

static KEY: LazyLock<rsa::Result<PrivateKey>> =
    LazyLock::new(|| PrivateKey::new(&mut rand::rng(), BITS));

pub(super) async fn public_pem() -> Result<String> {
    with_key(|key| key.as_public_key().to_public_key_pem(LineEnding::LF)).await?.map_err(broken)
}

/// Gives `None` for whatever this key did not encrypt.
pub(super) async fn decrypt(ciphertext: Vec<u8>) -> Result<Option<Vec<u8>>> {
    with_key(move |key| key.oaep_decrypt::<Sha1>(&ciphertext).ok()).await
}

async fn with_key<T: Send + 'static>(
    work: impl FnOnce(&PrivateKey) -> T + Send + 'static,
) -> Result<T> {
    let task = tokio::task::spawn_blocking(|| KEY.as_ref().map(work).map_err(broken));
    task.await.map_err(broken)?
}

fn broken(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Internal, format!("cannot use the RSA key: {cause}; connect with TLS"))
}
