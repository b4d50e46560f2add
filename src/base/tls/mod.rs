//! Which servers to trust. The cluster, identity providers, registries and imports all go by these rules,
//! which are Go's as far as rustls can follow them.

mod authorities;
mod ca_flag;

use std::sync::{Arc, LazyLock};

pub use authorities::Authorities;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{CryptoProvider, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, Error, SignatureScheme};
use rustls_platform_verifier::Verifier;

use super::error_chain::causes_of_type;

#[allow(deprecated, reason = "ring is the provider that kube is built with")]
static CRYPTO: LazyLock<Arc<CryptoProvider>> =
    LazyLock::new(|| rustls::crypto::ring::default_provider().into());

const NO_AUTHORITIES: &str =
    "this system trusts no certificate authority; install ca-certificates or set SSL_CERT_FILE";

/// Which server certificates a client accepts.
#[derive(Clone, Debug)]
pub enum Trust {
    /// The system's authorities are trusted.
    /// They are read when a server first shows a certificate, so need not exist until then.
    System,
    /// These authorities are trusted, and the system's are not.
    Only(Authorities),
    /// Nothing is verified, as with `--insecure-skip-tls-verify`.
    Anyone,
}

impl Trust {
    pub fn client_config(self) -> Result<ClientConfig, Error> {
        let builder =
            ClientConfig::builder_with_provider(CRYPTO.clone()).with_safe_default_protocol_versions()?;
        let builder = builder.dangerous().with_custom_certificate_verifier(Arc::new(self));
        Ok(builder.with_no_client_auth())
    }
}

impl ServerCertVerifier for Trust {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        static PLATFORM: LazyLock<Result<Verifier, Error>> = LazyLock::new(|| Verifier::new(CRYPTO.clone()));
        static BUNDLE: LazyLock<Option<Authorities>> =
            LazyLock::new(|| Authorities::new(rustls_native_certs::load_native_certs().certs));
        let authorities = match self {
            Self::Anyone => return Ok(ServerCertVerified::assertion()),
            Self::Only(authorities) => authorities,
            // Only macOS has rules of its own beside a list of certificates.
            Self::System if cfg!(target_vendor = "apple") => {
                let platform = PLATFORM.as_ref().map_err(Error::clone)?;
                return platform.verify_server_cert(certificate, intermediates, name, ocsp_response, now);
            }
            Self::System => BUNDLE.as_ref().ok_or_else(|| custom_error(NO_AUTHORITIES))?,
        };
        authorities.verify(certificate, intermediates, name, now).map_err(in_plain_words)?;
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        if let Self::Anyone = self {
            return Ok(HandshakeSignatureValid::assertion());
        }
        verify_tls12_signature(message, certificate, signature, &CRYPTO.signature_verification_algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        if let Self::Anyone = self {
            return Ok(HandshakeSignatureValid::assertion());
        }
        verify_tls13_signature(message, certificate, signature, &CRYPTO.signature_verification_algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        use SignatureScheme::*;
        let mut schemes = CRYPTO.signature_verification_algorithms.supported_schemes();
        // Where nothing is checked, a key that ring cannot check will do.
        if let Self::Anyone = self {
            schemes.extend([ECDSA_NISTP521_SHA512, ED448, RSA_PKCS1_SHA1, ECDSA_SHA1_Legacy]);
        }
        schemes
    }
}

/// Whether `error` arose because we do not trust a server's certificate, or the server showed none.
pub fn is_certificate_error(error: &(dyn std::error::Error + 'static)) -> bool {
    // `Error::Other` is what `custom_error` makes.
    causes_of_type::<Error>(error).any(|error| {
        matches!(error, Error::InvalidCertificate(_) | Error::NoCertificatesPresented | Error::Other(_))
    })
}

/// A certificate error with a message of our own.
fn custom_error(cause: &str) -> Error {
    Error::Other(rustls::OtherError(Arc::new(std::io::Error::other(cause))))
}

/// Rewords the error about an unsupported algorithm, in which rustls lists every algorithm that it knows in
/// hexadecimal.
fn in_plain_words(error: Error) -> Error {
    match error {
        Error::InvalidCertificate(
            CertificateError::UnsupportedSignatureAlgorithmContext { .. }
            | CertificateError::UnsupportedSignatureAlgorithmForPublicKeyContext { .. },
        ) => custom_error(
            "its certificate is signed by an algorithm that is not supported, such as SHA-1, P-521 or ECDSA with SHA-512",
        ),
        other => other,
    }
}
