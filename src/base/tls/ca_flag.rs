//! Lets a server's certificate say `CA:TRUE`, as `openssl req -x509` has it by default.
//!
//! Go ignores that flag on a server's certificate, and rustls refuses it. So rustls is shown a copy
//! without the flag, and makes all its other checks on that. The issuer's signature is checked on the original.

use rustls::pki_types::{
    AlgorithmIdentifier, CertificateDer, InvalidSignature, SignatureVerificationAlgorithm,
};
use x509_cert::der::asn1::AnyRef;
use x509_cert::der::oid::AssociatedOid;
use x509_cert::der::{Decode, SliceReader, Tag, TagNumber, Tagged};
use x509_cert::ext::pkix::BasicConstraints;

/// The tag of the field `extensions` of a TBSCertificate.
const EXTENSIONS: Tag = Tag::ContextSpecific { constructed: true, number: TagNumber(3) };
const DER_TRUE: u8 = 0xff;
const DER_FALSE: u8 = 0;

/// A certificate, and a copy of it that does not say `CA:TRUE`.
#[derive(Debug)]
pub struct WithoutCaFlag<'a> {
    original: &'a [u8],
    /// The copy has the length of the original, and at most one byte differs.
    copy: CertificateDer<'static>,
}

impl<'a> WithoutCaFlag<'a> {
    pub fn new(original: &'a [u8]) -> Self {
        let mut copy = original.to_vec();
        if let Some(offset) = offset_of_ca_true(original) {
            copy[offset] = DER_FALSE;
        }
        Self { original, copy: copy.into() }
    }

    /// The copy without the flag.
    pub fn certificate(&self) -> &CertificateDer<'static> {
        &self.copy
    }

    /// Wraps `algorithm` so that it checks the issuer's signature on the original certificate.
    pub fn as_signed(&'a self, algorithm: &'a dyn SignatureVerificationAlgorithm) -> AsSigned<'a> {
        AsSigned { without_ca_flag: self, algorithm }
    }
}

/// The offset of the byte that says TRUE for `cA` in the certificate's basicConstraints.
///
/// Only the elements that lead there are decoded. `x509_cert::Certificate` decodes all, and refuses some
/// certificates that rustls accepts, such as one with a long serial number.
fn offset_of_ca_true(certificate: &[u8]) -> Option<usize> {
    let signed = first_element(certificate)?;
    let to_be_signed = first_element(signed.value())?;
    let tagged_extensions = elements(to_be_signed.value()).find(|field| field.tag() == EXTENSIONS)?;
    let extensions = first_element(tagged_extensions.value())?;
    let extension = elements(extensions.value()).find(is_basic_constraints)?;
    let extension_value = elements(extension.value()).find(|field| field.tag() == Tag::OctetString)?;
    let constraints = first_element(extension_value.value())?;
    let ca = first_element(constraints.value())?;
    match (ca.tag(), ca.value()) {
        (Tag::Boolean, [byte @ DER_TRUE]) => certificate.element_offset(byte),
        _ => None,
    }
}

fn is_basic_constraints(extension: &AnyRef) -> bool {
    first_element(extension.value()).is_some_and(|id| id.value() == BasicConstraints::OID.as_bytes())
}

/// The DER elements that follow one another in `bytes`, up to the first malformed one.
fn elements(bytes: &[u8]) -> impl Iterator<Item = AnyRef<'_>> {
    let mut reader = SliceReader::new(bytes).ok();
    std::iter::from_fn(move || AnyRef::decode(reader.as_mut()?).ok())
}

fn first_element(bytes: &[u8]) -> Option<AnyRef<'_>> {
    elements(bytes).next()
}

/// An algorithm that, asked about a part of the copy, checks that part of the original.
#[derive(Debug)]
pub struct AsSigned<'a> {
    without_ca_flag: &'a WithoutCaFlag<'a>,
    algorithm: &'a dyn SignatureVerificationAlgorithm,
}

impl SignatureVerificationAlgorithm for AsSigned<'_> {
    fn verify_signature(&self, key: &[u8], message: &[u8], signature: &[u8]) -> Result<(), InvalidSignature> {
        let WithoutCaFlag { original, copy } = self.without_ca_flag;
        // The copy is recognised by address and not by content, so that no other certificate of the chain is
        // taken for it.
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

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use rstest::rstest;
    use rustls::pki_types::{ServerName, UnixTime};
    use x509_cert::der::Encode;
    use x509_cert::der::oid::ObjectIdentifier;
    use x509_cert::ext::pkix::SubjectAltName;

    use super::*;
    use crate::base::tls::Authorities;

    const HOST: &str = "server.test";
    const ED25519: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.3.101.112");
    const UNKNOWN_EXTENSION: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.3.4");

    fn element(tag: Tag, content: &[u8]) -> Vec<u8> {
        AnyRef::new(tag, content).unwrap().to_der().unwrap()
    }

    fn sequence(fields: &[Vec<u8>]) -> Vec<u8> {
        element(Tag::Sequence, &fields.concat())
    }

    fn extension(id: ObjectIdentifier, value: &[u8]) -> Vec<u8> {
        sequence(&[id.to_der().unwrap(), element(Tag::OctetString, value)])
    }

    fn basic_constraints(ca: u8) -> Vec<u8> {
        extension(BasicConstraints::OID, &sequence(&[element(Tag::Boolean, &[ca])]))
    }

    /// A certificate for `HOST` that is valid from 1970 to 2049. Its key and its signature are zeros.
    fn certificate(serial_number: &[u8], more_extensions: &[Vec<u8>]) -> Vec<u8> {
        let version = Tag::ContextSpecific { constructed: true, number: TagNumber(0) };
        let dns_name = Tag::ContextSpecific { constructed: false, number: TagNumber(2) };
        let names = extension(SubjectAltName::OID, &sequence(&[element(dns_name, HOST.as_bytes())]));
        let algorithm = sequence(&[ED25519.to_der().unwrap()]);
        let empty_name = sequence(&[]);
        let to_be_signed = sequence(&[
            element(version, &element(Tag::Integer, &[2])),
            element(Tag::Integer, serial_number),
            algorithm.clone(),
            empty_name.clone(),
            sequence(&[element(Tag::UtcTime, b"700101000000Z"), element(Tag::UtcTime, b"490101000000Z")]),
            empty_name,
            sequence(&[algorithm.clone(), element(Tag::BitString, &[0; 33])]),
            element(EXTENSIONS, &sequence(&[names, more_extensions.concat()])),
        ]);
        sequence(&[to_be_signed, algorithm, element(Tag::BitString, &[0; 65])])
    }

    fn without_ca_flag(certificate: &[u8]) -> Vec<u8> {
        WithoutCaFlag::new(certificate).certificate().to_vec()
    }

    #[rstest]
    fn bytes_that_only_look_like_the_flag_are_kept(#[values(DER_TRUE, DER_FALSE)] ca: u8) {
        let lookalike = basic_constraints(DER_TRUE);
        let unknown = extension(UNKNOWN_EXTENSION, &lookalike);
        let with_ca = |ca| certificate(&lookalike, &[unknown.clone(), basic_constraints(ca)]);
        assert_eq!(without_ca_flag(&with_ca(ca)), with_ca(DER_FALSE));
    }

    #[test]
    fn a_certificate_with_the_flag_is_trusted_though_a_strict_parser_refuses_it() {
        let with_flag = |serial_number| certificate(serial_number, &[basic_constraints(DER_TRUE)]);
        assert!(x509_cert::Certificate::from_der(&with_flag(&[1; 20])).is_ok());
        let server = CertificateDer::from(with_flag(&[1; 30]));
        assert!(x509_cert::Certificate::from_der(&server).is_err());

        let authorities = Authorities::new(vec![server.clone()]).unwrap();
        let name = ServerName::try_from(HOST).unwrap();
        let now = UnixTime::since_unix_epoch(Duration::from_secs(1));
        assert_eq!(authorities.verify(&server, &[], &name, now), Ok(()));
    }

    #[test]
    fn a_truncated_certificate_is_left_as_it_is() {
        let whole = certificate(&[1], &[basic_constraints(DER_TRUE)]);
        for length in 0..whole.len() {
            assert_eq!(without_ca_flag(&whole[..length]), whole[..length]);
        }
    }
}
