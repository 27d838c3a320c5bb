//! The Ed25519 keys that sign bundles, as lines of text.

use std::fmt;

use ring::rand::SystemRandom;
use ring::signature::{ED25519, Ed25519KeyPair, KeyPair, Signature, UnparsedPublicKey};

use super::hex;

/// The prefixes that tell a secret key from a public one, so that it is not copied by mistake.
const SECRET: &str = "hill-secret-1:";
const PUBLIC: &str = "hill-public-1:";

pub struct SigningKey(Ed25519KeyPair);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct PublicKey(pub(super) [u8; 32]);

fn read(text: &str, prefix: &str) -> Option<[u8; 32]> {
    let digits = text.trim().strip_prefix(prefix).filter(|digits| digits.len() == 64)?;
    let bytes = (0..64).step_by(2).map(|at| u8::from_str_radix(digits.get(at..at + 2)?, 16).ok());
    bytes.collect::<Option<Vec<_>>>()?.try_into().ok()
}

impl SigningKey {
    /// The text of a new key. `None` if the system gives no random numbers.
    pub fn generate() -> Option<String> {
        let seed: [u8; 32] = ring::rand::generate(&SystemRandom::new()).ok()?.expose();
        Some(format!("{SECRET}{}", hex(&seed)))
    }

    pub fn parse(text: &str) -> Option<Self> {
        Ed25519KeyPair::from_seed_unchecked(&read(text, SECRET)?).ok().map(Self)
    }

    pub fn public(&self) -> PublicKey {
        PublicKey(self.0.public_key().as_ref().try_into().unwrap_or_default())
    }

    pub(super) fn sign(&self, message: &[u8]) -> Signature {
        self.0.sign(message)
    }
}

impl PublicKey {
    pub fn parse(text: &str) -> Option<Self> {
        read(text, PUBLIC).map(Self)
    }

    pub(super) fn has_signed(&self, message: &[u8], signature: &[u8]) -> bool {
        UnparsedPublicKey::new(&ED25519, self.0).verify(message, signature).is_ok()
    }
}

impl fmt::Display for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{PUBLIC}{}", hex(&self.0))
    }
}
