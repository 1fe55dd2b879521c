//! The certificates that listeners present.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, anyhow, ensure};
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

use crate::config::TlsConfig;

/// What a listener presents.
pub enum Certificate {
    Configured(Arc<ServerConfig>),
    SelfSigned(Arc<ServerConfig>),
}

impl Certificate {
    /// For a protocol whose clients choose whether to encrypt.
    pub fn offered(self) -> Arc<ServerConfig> {
        let (Self::Configured(config) | Self::SelfSigned(config)) = self;
        config
    }

    /// For one where TLS comes first or not at all.
    pub fn required(self) -> Option<Arc<ServerConfig>> {
        match self {
            Self::Configured(config) => Some(config),
            Self::SelfSigned(_) => None,
        }
    }
}

pub fn load(files: &TlsConfig, folder: &Path) -> Result<Arc<ServerConfig>> {
    let (certificate, key) = (folder.join(&files.certificate), folder.join(&files.key));
    // The PEM parser's errors quote their input, so they are not passed on.
    let chain = CertificateDer::pem_slice_iter(&read(&certificate)?)
        .collect::<Result<Vec<_>, _>>()
        .unwrap_or_default();
    ensure!(!chain.is_empty(), "{} is not a certificate chain in PEM", certificate.display());
    let private_key = PrivateKeyDer::from_pem_slice(&read(&key)?)
        .map_err(|_| anyhow!("{} is not an unencrypted private key in PEM", key.display()))?;
    presenting(chain, private_key)
        .with_context(|| format!("cannot use {} with {}", certificate.display(), key.display()))
}

/// One certificate for the life of the process. It hides traffic, and proves nothing.
pub fn self_signed() -> Result<Arc<ServerConfig>> {
    static MADE: OnceLock<Arc<ServerConfig>> = OnceLock::new();
    if let Some(made) = MADE.get() {
        return Ok(made.clone());
    }
    let pair = rcgen::generate_simple_self_signed(["localhost".to_owned()])?;
    let made = presenting(vec![pair.cert.into()], pair.signing_key.into())?;
    Ok(MADE.get_or_init(|| made).clone())
}

fn presenting(
    chain: Vec<CertificateDer<'static>>,
    key: PrivateKeyDer<'static>,
) -> Result<Arc<ServerConfig>> {
    #[expect(deprecated, reason = "ring has no post-quantum key exchange, but builds anywhere")]
    let provider = rustls::crypto::ring::default_provider();
    let config = ServerConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(chain, key)?;
    Ok(Arc::new(config))
}

fn read(path: &Path) -> Result<Vec<u8>> {
    std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))
}
