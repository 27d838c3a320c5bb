//! Bundles: all that one device needs to run its part of a program, in one file.
//!
//! A bundle is a tar archive of a manifest, the device's [`Program`] and the sources, followed by
//! a trailer (`trailer.rs`). The same sources always give the same bytes.

mod archive;
mod keys;
mod manifest;
mod secrets;
pub mod systemd;
mod trailer;

use std::io;

pub use keys::{PublicKey, SigningKey};
pub use manifest::Manifest;
pub use secrets::written_secrets;

use crate::check::Checked;
use crate::compile::split::split;
use crate::program::Program;
use crate::recording::Source;

pub const EXTENSION: &str = "hillb";
/// The most bytes of a bundle.
pub const MAX_SIZE: u64 = 256 << 20;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("it is not a bundle, or its end is missing")]
    NotWhole,
    #[error("it has been changed since it was built: its checksum does not match")]
    Altered,
    #[error("it is malformed: {0}")]
    Malformed(String),
    #[error("it was built by a later release of hill ({0}); update hill here")]
    TooNew(String),
    #[error("it is not signed, and only a signed one is trusted")]
    Unsigned,
    #[error("it is signed with the key {0}, which is not trusted")]
    Untrusted(PublicKey),
    #[error("this release of hill cannot compile it:\n{0}")]
    Uncompiled(String),
}

/// A bundle that is whole, and whose signature holds if it has one.
pub struct Bundle {
    pub manifest: Manifest,
    pub signer: Option<PublicKey>,
    pub checksum: String,
    pub source: Source,
    format: u8,
    program: Vec<u8>,
}

/// A bundle for each device of a checked program, or one for a program without devices.
pub fn build(program: &Program, key: Option<&SigningKey>) -> io::Result<Vec<(Manifest, Vec<u8>)>> {
    let parts = if program.devices.is_empty() { vec![program.clone()] } else { split(program) };
    let pack = |part: &Program| {
        let (manifest, source) = (Manifest::new(part), Source::of(part));
        let compiled = postcard::to_stdvec(part).map_err(io::Error::other)?;
        let archive = archive::pack(&manifest, &compiled, &source)?;
        Ok((manifest, trailer::append(archive, key)))
    };
    parts.iter().map(pack).collect()
}

impl Bundle {
    pub fn open(bytes: &[u8]) -> Result<Self, Error> {
        let trailer::Verified { format, archive, signer, checksum } = trailer::verify(bytes)?;
        let unpacked = archive::unpack(archive).map_err(|why| Error::Malformed(why.to_string()));
        let (manifest, program, source) = unpacked?;
        Ok(Self { manifest, signer, checksum, source, format, program })
    }

    /// The device's program, with a call from the command line if there is one. With any `trusted`
    /// keys, one of them must have signed it.
    ///
    /// The engine takes a [`Program`] to be sound, so the compiled one is used only if a trusted
    /// key vouches for it and this release made it, in its present format. Otherwise the sources
    /// are compiled again.
    pub fn load(&self, trusted: &[PublicKey], call: Option<&str>) -> Result<Checked, Error> {
        match self.signer {
            _ if trusted.is_empty() => {}
            None => return Err(Error::Unsigned),
            Some(signer) if !trusted.contains(&signer) => return Err(Error::Untrusted(signer)),
            Some(_) => {}
        }
        let is_current =
            self.manifest.is_current()? && self.format == trailer::FORMAT && call.is_none();
        let unlike = || Error::Malformed("its program is not what its sources give".into());
        if is_current && !trusted.is_empty() {
            // The sources say best what this device lacks, such as the program's time zone.
            let unreadable = |_| self.source.check().map_or_else(Error::Uncompiled, |_| unlike());
            let (program, rest) = postcard::take_from_bytes(&self.program).map_err(unreadable)?;
            return rest
                .is_empty()
                .then(|| Checked { program, ..Checked::default() })
                .ok_or_else(unlike);
        }
        let source = Source { call: call.map(String::from), ..self.source.clone() };
        let checked = source.check().map_err(Error::Uncompiled)?;
        // Not byte for byte: a constant such as `sin(1)` may differ in its last bit between machines.
        let length = || postcard::to_stdvec(&checked.program).map_or(0, |bytes| bytes.len());
        if is_current && length() != self.program.len() { Err(unlike()) } else { Ok(checked) }
    }
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
