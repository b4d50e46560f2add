//! Verifies a server's certificate against a list of trusted ones.

use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, SignatureVerificationAlgorithm, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, Error, RootCertStore};

use super::CRYPTO;
use super::ca_flag::WithoutCaFlag;

/// Trusted certificates. Each is a certificate authority, or a server's own certificate.
#[derive(Clone, Debug)]
pub struct Authorities {
    certificates: Vec<CertificateDer<'static>>,
    roots: RootCertStore,
}

impl Authorities {
    /// Trusts `certificates`, or gives `None` if not one can be used. As in Go, unusable ones are skipped.
    pub fn new(certificates: Vec<CertificateDer<'static>>) -> Option<Self> {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(certificates.iter().cloned());
        if roots.is_empty() {
            return None;
        }
        Some(Self { certificates, roots })
    }

    pub fn from_pem(pem: &[u8]) -> Option<Self> {
        Self::new(CertificateDer::pem_slice_iter(pem).flatten().collect())
    }

    /// Checks that `certificate` is in date, is for the server `name`, and is listed or has a chain to one that is.
    pub(super) fn verify(
        &self,
        certificate: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        now: UnixTime,
    ) -> Result<(), Error> {
        let without_ca_flag = WithoutCaFlag::new(certificate);
        let parsed = ParsedCertificate::try_from(without_ca_flag.certificate())?;
        if self.certificates.iter().any(|listed| listed[..] == certificate[..]) {
            // rustls checks a certificate's dates and purpose before it looks for the issuer.
            match verify_server_cert_signed_by_trust_anchor(&parsed, &RootCertStore::empty(), &[], now, &[]) {
                Err(Error::InvalidCertificate(CertificateError::UnknownIssuer)) => {}
                outcome => outcome?,
            }
        } else {
            let mut wrapped = Vec::new();
            for algorithm in CRYPTO.signature_verification_algorithms.all {
                wrapped.push(without_ca_flag.as_signed(*algorithm));
            }
            let algorithms: Vec<_> =
                wrapped.iter().map(|algorithm| algorithm as &dyn SignatureVerificationAlgorithm).collect();
            verify_server_cert_signed_by_trust_anchor(&parsed, &self.roots, intermediates, now, &algorithms)?;
        }
        verify_server_name(&parsed, name)
    }
}
