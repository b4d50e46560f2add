//! Lets a server's certificate say `CA:TRUE`, as `openssl req -x509` has it by default.
//!
//! Go ignores that mark on a server's certificate, and rustls refuses it. So rustls is shown a copy
//! without the mark, and makes all its other checks on that. The issuer's signature is checked on the original.

use std::sync::LazyLock;

use regex::bytes::Regex;
use rustls::pki_types::{
    AlgorithmIdentifier, CertificateDer, InvalidSignature, SignatureVerificationAlgorithm,
};

/// The DER of basicConstraints: its OID, perhaps `critical`, two headers, and `cA` as TRUE in the last byte.
static AUTHORITY_MARK: LazyLock<Result<Regex, regex::Error>> =
    LazyLock::new(|| Regex::new(r"(?s-u)\x06\x03\x55\x1d\x13(?:\x01\x01.)?\x04.\x30.\x01\x01\xff"));

#[derive(Debug)]
pub struct Demoted<'a> {
    original: &'a [u8],
    /// Of the same length, and at most one byte differs.
    copy: CertificateDer<'static>,
}

impl<'a> Demoted<'a> {
    pub fn new(original: &'a [u8]) -> Self {
        let mut copy = original.to_vec();
        if let Some(mark) = AUTHORITY_MARK.as_ref().ok().and_then(|mark| mark.find(original)) {
            copy[mark.end() - 1] = 0;
        }
        Self { original, copy: copy.into() }
    }

    pub fn certificate(&self) -> &CertificateDer<'static> {
        &self.copy
    }

    pub fn as_signed(&'a self, algorithm: &'a dyn SignatureVerificationAlgorithm) -> AsSigned<'a> {
        AsSigned { demoted: self, algorithm }
    }
}

/// An algorithm that, asked about a part of the copy, checks that part of the original.
#[derive(Debug)]
pub struct AsSigned<'a> {
    demoted: &'a Demoted<'a>,
    algorithm: &'a dyn SignatureVerificationAlgorithm,
}

impl SignatureVerificationAlgorithm for AsSigned<'_> {
    fn verify_signature(&self, key: &[u8], message: &[u8], signature: &[u8]) -> Result<(), InvalidSignature> {
        let Demoted { original, copy } = self.demoted;
        // By address and not by content, so that no other certificate of the chain is taken for it.
        let start = message.first().and_then(|first| copy.element_offset(first));
        let signed = start.and_then(|start| original.get(start..start + message.len()));
        self.algorithm.verify_signature(key, signed.unwrap_or(message), signature)
    }

    fn public_key_alg_id(&self) -> AlgorithmIdentifier {
        self.algorithm.public_key_alg_id()
    }

    fn signature_alg_id(&self) -> AlgorithmIdentifier {
        self.algorithm.signature_alg_id()
    }
}
