//! Holds a server's certificate against a list of trusted ones.

use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, SignatureVerificationAlgorithm, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, Error, RootCertStore};

use super::CRYPTO;
use super::ca_flag::WithoutCaFlag;

#[derive(Clone, Debug)]
pub struct Authorities {
    certificates: Vec<CertificateDer<'static>>,
    roots: RootCertStore,
}

impl Authorities {
    /// `None` if not one can be used. As in Go, the others are passed over.
    pub fn new(certificates: Vec<CertificateDer<'static>>) -> Option<Self> {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(certificates.iter().cloned());
        (!roots.is_empty()).then_some(Self { certificates, roots })
    }

    pub fn from_pem(pem: &[u8]) -> Option<Self> {
        Self::new(CertificateDer::pem_slice_iter(pem).flatten().collect())
    }

    /// A certificate must be in date, and for a server of this name. It must be listed, or lead to one that is.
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
            let algorithms = CRYPTO.signature_verification_algorithms.all.iter();
            let algorithms: Vec<_> =
                algorithms.map(|algorithm| without_ca_flag.as_signed(*algorithm)).collect();
            let algorithms: Vec<_> =
                algorithms.iter().map(|algorithm| algorithm as &dyn SignatureVerificationAlgorithm).collect();
            verify_server_cert_signed_by_trust_anchor(&parsed, &self.roots, intermediates, now, &algorithms)?;
        }
        verify_server_name(&parsed, name)
    }
}
