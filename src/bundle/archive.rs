//! The tar archive inside a bundle. It is never unpacked to a disk.

use std::io::{self, Read};

use super::Manifest;
use crate::recording::Source;

const NAMES: [&str; 3] = ["manifest.json", "program.bin", "sources.json"];

/// Makes the archive. Its headers say nothing of when, where or by whom it was made.
pub fn pack(manifest: &Manifest, program: &[u8], sources: &Source) -> io::Result<Vec<u8>> {
    let (manifest, sources) =
        (serde_json::to_vec_pretty(manifest)?, serde_json::to_vec_pretty(sources)?);
    let mut archive = tar::Builder::new(Vec::new());
    for (name, contents) in NAMES.into_iter().zip([&manifest, program, &sources]) {
        let mut header = tar::Header::new_ustar();
        header.set_size(contents.len() as u64);
        header.set_mode(0o644);
        header.set_mtime(0);
        header.set_uid(0);
        header.set_gid(0);
        archive.append_data(&mut header, name, contents)?;
    }
    archive.into_inner()
}

pub fn unpack(bytes: &[u8]) -> io::Result<(Manifest, Vec<u8>, Source)> {
    let mut archive = tar::Archive::new(bytes);
    // Raw, because a sparse or an extended entry could claim any size.
    let mut entries = archive.entries()?.raw(true);
    let [manifest, program, sources] = NAMES.map(|name| {
        let entry = entries.next().transpose()?.filter(|it| *it.path_bytes() == *name.as_bytes());
        let mut contents = Vec::new();
        entry
            .ok_or_else(|| io::Error::other(format!("it has no {name}")))?
            .read_to_end(&mut contents)?;
        io::Result::Ok(contents)
    });
    Ok((serde_json::from_slice(&manifest?)?, program?, serde_json::from_slice(&sources?)?))
}
