//! Whom a pool's TLS connections trust.

use std::sync::Arc;

use lakegate_model::Result;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};

use crate::Tls;
use crate::config::{Blueprint, invalid};

pub fn client_config(blueprint: &Blueprint) -> Result<Option<Arc<ClientConfig>>> {
    trusting(&blueprint.config.tls, &blueprint.ca_pem)
}

pub fn trusting(tls: &Tls, ca_pem: &[u8]) -> Result<Option<Arc<ClientConfig>>> {
    #[allow(deprecated, reason = "`ring` has no post-quantum key exchange, and needs no cmake")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let algorithms = provider.signature_verification_algorithms;
    let builder = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(|cause| invalid(format!("cannot set up TLS: {cause}")))?;
    let builder = match tls {
        Tls::Off => return Ok(None),
        Tls::Verified => {
            let certificates = rustls_native_certs::load_native_certs().certs;
            builder.with_root_certificates(roots(certificates, "the system's store")?)
        }
        Tls::CaFile(file) => {
            let certificates = CertificateDer::pem_slice_iter(ca_pem).flatten();
            builder.with_root_certificates(roots(certificates, &file.display().to_string())?)
        }
        Tls::Unverified => {
            builder.dangerous().with_custom_certificate_verifier(Arc::new(TrustAnyone(algorithms)))
        }
    };
    Ok(Some(Arc::new(builder.with_no_client_auth())))
}

fn roots(
    certificates: impl IntoIterator<Item = CertificateDer<'static>>,
    source: &str,
) -> Result<RootCertStore> {
    let mut roots = RootCertStore::empty();
    match roots.add_parsable_certificates(certificates) {
        (0, _) => Err(invalid(format!("{source} holds no CA certificate"))),
        _ => Ok(roots),
    }
}

/// Takes any certificate whose key the server holds.
#[derive(Debug)]
struct TrustAnyone(WebPkiSupportedAlgorithms);

impl ServerCertVerifier for TrustAnyone {
    fn verify_server_cert(
        &self,
        _certificate: &CertificateDer<'_>,
        _intermediates: &[CertificateDer<'_>],
        _name: &ServerName<'_>,
        _ocsp: &[u8],
        _now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signature, &self.0)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signature, &self.0)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_schemes()
    }
}
