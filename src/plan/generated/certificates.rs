//! Decides which generated certificates and keys stay. Those that belong together are kept or replaced together.

use std::collections::HashMap;
use std::time::{Duration, SystemTime};

use base64::prelude::{BASE64_STANDARD, Engine};
use x509_cert::Certificate;
use x509_cert::der::Decode;
use x509_cert::der::oid::AssociatedOid;
use x509_cert::ext::pkix::SubjectAltName;

/// A certificate is replaced once less than its lifetime divided by this number is left.
const RENEWAL_DIVISOR: u32 = 10;
const ED25519_PUBLIC_KEY_BYTES: usize = 32;
const ED25519_PRIVATE_KEY_BYTES: usize = 48;

/// The generated PEM blocks whose live values cannot stay.
#[derive(Default)]
pub struct Decision<'a> {
    /// The blocks that replace their live values.
    pub renewed: Vec<&'a str>,
    /// The blocks that need replacing too, where that would lose a certificate or an authority that others may rely on.
    pub refused: Vec<&'a str>,
}

/// Decides which of the rendered PEM `blocks` cannot keep their live values.
///
/// `live` has the live value of each block that has one, by the block's rendered text.
pub fn decide<'a>(blocks: &[&'a str], live: &HashMap<String, String>, now: SystemTime) -> Decision<'a> {
    let mut decision = Decision::default();
    for set in related_sets(blocks) {
        if set.iter().all(|block| has_usable_live_value(block, live, now)) {
            continue;
        }
        let must_not_be_lost = |block: &PemBlock| {
            has_foreign_live_value(block, live)
                || (live.contains_key(block.text) && is_authority_key(block, &set))
        };
        let texts = set.iter().map(|block| block.text);
        if set.iter().any(must_not_be_lost) {
            decision.refused.extend(texts);
        } else {
            decision.renewed.extend(texts);
        }
    }
    decision
}

/// Divides `blocks` into the sets that belong together: certificates, their issuers and their keys.
fn related_sets<'a>(blocks: &[&'a str]) -> Vec<Vec<PemBlock<'a>>> {
    let mut rest = Vec::from_iter(blocks.iter().map(|text| PemBlock::parse(text)));
    let mut sets = Vec::new();
    while let Some(first) = rest.pop() {
        let mut set = vec![first];
        while let Some(position) = rest.iter().position(|block| block.is_related_to_any(&set)) {
            set.push(rest.remove(position));
        }
        sets.push(set);
    }
    sets
}

fn has_usable_live_value(rendered: &PemBlock, live: &HashMap<String, String>, now: SystemTime) -> bool {
    let Some(live_text) = live.get(rendered.text) else { return false };
    PemBlock::parse(live_text).can_stay_in_place_of(rendered, now)
}

/// Whether someone has put a certificate of their own in place of the one that the chart generates.
fn has_foreign_live_value(rendered: &PemBlock, live: &HashMap<String, String>) -> bool {
    let Some(live_text) = live.get(rendered.text) else { return false };
    !PemBlock::parse(live_text).may_come_from_chart_of(rendered)
}

/// Whether `key` is the key of a certificate in `set` that has issued another certificate in `set`.
fn is_authority_key(key: &PemBlock, set: &[PemBlock]) -> bool {
    let is_authority =
        |block: &PemBlock| set.iter().any(|other| other.der != block.der && block.has_issued(other));
    set.iter().any(|block| key.is_key_of(block) && is_authority(block))
}

/// A certificate or a private key in PEM form.
struct PemBlock<'a> {
    text: &'a str,
    der: Vec<u8>,
    /// The parsed certificate, or `None` if the block is a key.
    certificate: Option<Certificate>,
}

impl<'a> PemBlock<'a> {
    fn parse(text: &'a str) -> Self {
        let body = text.split("-----").nth(2).unwrap_or_default();
        // The block may be indented, or stand in a JSON string.
        let base64 = String::from_iter(body.replace("\\n", "").split_whitespace());
        let der = BASE64_STANDARD.decode(base64).unwrap_or_default();
        let certificate = Certificate::from_der(&der).ok();
        Self { text, der, certificate }
    }

    fn has_issued(&self, other: &Self) -> bool {
        let Some(issuer) = &self.certificate else { return false };
        let Some(issued) = &other.certificate else { return false };
        issuer.tbs_certificate().subject() == issued.tbs_certificate().issuer()
    }

    fn is_self_signed(&self) -> bool {
        self.has_issued(self)
    }

    /// Whether this block is the private key of the certificate `other`.
    ///
    /// An RSA or ECDSA private key contains its public key.
    /// An Ed25519 key does not, so it counts for any Ed25519 certificate.
    fn is_key_of(&self, other: &Self) -> bool {
        if self.certificate.is_some() {
            return false;
        }
        let Some(certificate) = &other.certificate else { return false };
        let public_key =
            certificate.tbs_certificate().subject_public_key_info().subject_public_key.raw_bytes();
        if public_key.len() == ED25519_PUBLIC_KEY_BYTES {
            return self.der.len() == ED25519_PRIVATE_KEY_BYTES;
        }
        let Some(sample) = public_key.get(16..48) else { return false };
        self.der.windows(sample.len()).any(|bytes| bytes == sample)
    }

    /// Whether this block is the issuer or the key of one of `others`, or the other way round.
    fn is_related_to_any(&self, others: &[Self]) -> bool {
        others.iter().any(|other| {
            self.has_issued(other) || other.has_issued(self) || self.is_key_of(other) || other.is_key_of(self)
        })
    }

    /// Whether this live block has the names of the `rendered` certificate, and is not about to expire.
    /// A key can always stay.
    fn can_stay_in_place_of(&self, rendered: &Self, now: SystemTime) -> bool {
        let Some(rendered) = &rendered.certificate else { return true };
        let Some(live) = &self.certificate else { return false };
        have_same_names(live, rendered) && !is_due_for_renewal(live, now)
    }

    /// Whether the chart that made `rendered` could have made this live block: both have one issuer, or both
    /// are self-signed.
    fn may_come_from_chart_of(&self, rendered: &Self) -> bool {
        let Some(rendered_certificate) = &rendered.certificate else { return true };
        let Some(live_certificate) = &self.certificate else { return false };
        let has_same_issuer =
            live_certificate.tbs_certificate().issuer() == rendered_certificate.tbs_certificate().issuer();
        has_same_issuer || (self.is_self_signed() && rendered.is_self_signed())
    }
}

/// Whether two certificates have the same subject, issuer and subject alternative names.
fn have_same_names(a: &Certificate, b: &Certificate) -> bool {
    a.tbs_certificate().subject() == b.tbs_certificate().subject()
        && a.tbs_certificate().issuer() == b.tbs_certificate().issuer()
        && encoded_alternative_names(a) == encoded_alternative_names(b)
}

fn encoded_alternative_names(certificate: &Certificate) -> Option<&[u8]> {
    let extensions = certificate.tbs_certificate().extensions()?;
    let names = extensions.iter().find(|extension| extension.extn_id == SubjectAltName::OID)?;
    Some(names.extn_value.as_bytes())
}

fn is_due_for_renewal(certificate: &Certificate, now: SystemTime) -> bool {
    let validity = certificate.tbs_certificate().validity();
    let start = validity.not_before.to_system_time();
    let end = validity.not_after.to_system_time();
    let lifetime = end.duration_since(start).unwrap_or(Duration::ZERO);
    now + lifetime / RENEWAL_DIVISOR >= end
}
