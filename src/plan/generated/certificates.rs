//! Decides which generated certificates and keys stay. Those that belong together are kept or replaced together.

use std::collections::HashMap;
use std::time::{Duration, SystemTime};

use base64::prelude::{BASE64_STANDARD, Engine};
use x509_cert::Certificate;
use x509_cert::der::Decode;
use x509_cert::der::oid::AssociatedOid;
use x509_cert::ext::pkix::SubjectAltName;

/// A certificate is replaced once less than this share of its lifetime is left.
const RENEWAL_SHARE: u32 = 10;
const ED25519_PUBLIC_KEY_BYTES: usize = 32;
const ED25519_PRIVATE_KEY_BYTES: usize = 48;

/// What is to become of some generated PEM blocks.
#[derive(Default)]
pub struct Decision<'a> {
    /// Their live values give way.
    pub renewed: Vec<&'a str>,
    /// These need replacing too, but that would lose a certificate or an authority that others may rely on.
    pub refused: Vec<&'a str>,
}

struct Block<'a> {
    text: &'a str,
    der: Vec<u8>,
    /// `None` for a key.
    certificate: Option<Certificate>,
}

impl<'a> Block<'a> {
    fn parse(text: &'a str) -> Self {
        // It may be indented, or stand in a JSON string.
        let body = text.split("-----").nth(2).unwrap_or_default().replace("\\n", "");
        let der = BASE64_STANDARD.decode(String::from_iter(body.split_whitespace())).unwrap_or_default();
        Self { text, certificate: Certificate::from_der(&der).ok(), der }
    }

    fn has_issued(&self, other: &Self) -> bool {
        let Some((issuer, issued)) = self.certificate.as_ref().zip(other.certificate.as_ref()) else {
            return false;
        };
        issuer.tbs_certificate().subject() == issued.tbs_certificate().issuer()
    }

    /// An RSA or ECDSA private key holds its public key. An Ed25519 one does not, so it goes with any certificate of its kind.
    fn is_key_of(&self, other: &Self) -> bool {
        let (None, Some(certificate)) = (&self.certificate, &other.certificate) else { return false };
        let public = certificate.tbs_certificate().subject_public_key_info().subject_public_key.raw_bytes();
        if public.len() == ED25519_PUBLIC_KEY_BYTES {
            return self.der.len() == ED25519_PRIVATE_KEY_BYTES;
        }
        let middle = public.get(16..48).unwrap_or_default();
        !middle.is_empty() && self.der.windows(middle.len()).any(|bytes| bytes == middle)
    }

    fn goes_with(&self, other: &Self) -> bool {
        self.has_issued(other) || other.has_issued(self) || self.is_key_of(other) || other.is_key_of(self)
    }
}

/// `blocks` are those of this rendering, and `live` has the live value of each that has one.
pub fn decide<'a>(blocks: &[&'a str], live: &HashMap<String, String>, now: SystemTime) -> Decision<'a> {
    let mut rest = Vec::from_iter(blocks.iter().map(|text| Block::parse(text)));
    let mut verdict = Decision::default();
    while let Some(first) = rest.pop() {
        let mut set = vec![first];
        while let Some(position) =
            rest.iter().position(|block| set.iter().any(|member| member.goes_with(block)))
        {
            set.push(rest.remove(position));
        }
        let live_of = |block: &Block| live.get(block.text).map(|text| Block::parse(text));
        let is_current =
            |block: &Block| live_of(block).is_some_and(|live| can_stay_in_place_of(&live, block, now));
        if set.iter().all(is_current) {
            continue;
        }
        let is_from_elsewhere =
            |block: &Block| live_of(block).is_some_and(|live| !has_the_issuer_of(&live, block));
        let is_an_authority =
            |block: &Block| set.iter().any(|other| other.der != block.der && block.has_issued(other));
        let is_a_live_authority_key = |key: &Block| {
            live.contains_key(key.text)
                && set.iter().any(|block| key.is_key_of(block) && is_an_authority(block))
        };
        let texts = set.iter().map(|block| block.text);
        if set.iter().any(|block| is_from_elsewhere(block) || is_a_live_authority_key(block)) {
            verdict.refused.extend(texts);
        } else {
            verdict.renewed.extend(texts);
        }
    }
    verdict
}

/// Whether the live block has the names of the rendered one, and is not about to expire.
fn can_stay_in_place_of(live: &Block, rendered: &Block, now: SystemTime) -> bool {
    let Some(rendered) = &rendered.certificate else { return true };
    let Some(live) = &live.certificate else { return false };
    let names = |certificate: &Certificate| {
        let fields = certificate.tbs_certificate();
        let mut extensions = fields.extensions().into_iter().flatten();
        let alternatives = extensions.find(|extension| extension.extn_id == SubjectAltName::OID);
        (
            fields.subject().clone(),
            fields.issuer().clone(),
            alternatives.map(|names| names.extn_value.clone()),
        )
    };
    let validity = live.tbs_certificate().validity();
    let end = validity.not_after.to_system_time();
    let lifetime = end.duration_since(validity.not_before.to_system_time()).unwrap_or(Duration::ZERO);
    names(live) == names(rendered) && now + lifetime / RENEWAL_SHARE < end
}

/// Whether the chart could have made the live certificate. If not, someone has put their own in its place.
fn has_the_issuer_of(live: &Block, rendered: &Block) -> bool {
    match (&live.certificate, &rendered.certificate) {
        (_, None) => true,
        (None, Some(_)) => false,
        (Some(theirs), Some(ours)) => {
            theirs.tbs_certificate().issuer() == ours.tbs_certificate().issuer()
                || live.has_issued(live) && rendered.has_issued(rendered)
        }
    }
}
