//! The end of a bundle. Nothing before it is looked at until it has been checked.
//!
//! | Bytes | What |
//! |---|---|
//! | 32 | the signer's Ed25519 public key, or zeros |
//! | 64 | the signature of the archive, or zeros |
//! | 32 | the SHA-256 of all that comes before |
//! | 8 | `hillb`, two zeros and the format's version |

use ring::digest::{SHA256, digest};

use super::{Error, PublicKey, SigningKey, hex};

const MAGIC: &[u8; 7] = b"hillb\0\0";
/// Formats differ only in their compiled program. That of format 1 has no types.
pub const FORMAT: u8 = 2;

pub struct Verified<'a> {
    pub format: u8,
    pub archive: &'a [u8],
    pub signer: Option<PublicKey>,
    pub checksum: String,
}

/// What is signed. It could not be mistaken for anything else that the key signs.
fn signed_message(format: u8, archive: &[u8]) -> Vec<u8> {
    [MAGIC, &[format][..], digest(&SHA256, archive).as_ref()].concat()
}

pub fn append(mut bytes: Vec<u8>, key: Option<&SigningKey>) -> Vec<u8> {
    let signed = key
        .map(|key| [&key.public().0, key.sign(&signed_message(FORMAT, &bytes)).as_ref()].concat());
    bytes.extend(signed.unwrap_or(vec![0; 96]));
    bytes.extend(digest(&SHA256, &bytes).as_ref());
    bytes.extend(MAGIC.iter().chain(&[FORMAT]));
    bytes
}

pub fn verify(bytes: &[u8]) -> Result<Verified<'_>, Error> {
    let (&format, bytes) = bytes.split_last().ok_or(Error::NotWhole)?;
    let bytes = bytes.strip_suffix(MAGIC).ok_or(Error::NotWhole)?;
    if !(1..=FORMAT).contains(&format) {
        return Err(Error::TooNew(format!("bundle format {format}")));
    }
    let (bytes, checksum) = bytes.split_last_chunk::<32>().ok_or(Error::NotWhole)?;
    if digest(&SHA256, bytes).as_ref() != checksum {
        return Err(Error::Altered);
    }
    let (bytes, signature) = bytes.split_last_chunk::<64>().ok_or(Error::NotWhole)?;
    let (archive, &key) = bytes.split_last_chunk::<32>().ok_or(Error::NotWhole)?;
    let signer = (key != [0; 32]).then_some(PublicKey(key));
    if signer.is_some_and(|key| !key.has_signed(&signed_message(format, archive), signature)) {
        return Err(Error::Malformed("its signature does not fit its contents".into()));
    }
    Ok(Verified { format, archive, signer, checksum: hex(checksum) })
}

#[cfg(test)]
mod tests {
    use super::append;
    use crate::bundle::{Bundle, Error, Manifest, SigningKey, archive, build};
    use crate::check::{NoFiles, check};

    const PROGRAM: &str = "output fan: bool { safe false }\ndevice pi { runs * }";

    fn bundle(key: Option<&SigningKey>) -> Vec<u8> {
        build(&check("a.hill", PROGRAM, &NoFiles).program, key).unwrap().remove(0).1
    }

    /// With a right checksum, as someone who knows the format would make it.
    fn remade(edit: impl FnOnce(&mut Bundle)) -> Bundle {
        let mut it = Bundle::open(&bundle(None)).unwrap();
        edit(&mut it);
        let archive = archive::pack(&it.manifest, &it.program, &it.source).unwrap();
        Bundle::open(&append(archive, None)).unwrap()
    }

    #[test]
    fn any_cut_or_changed_byte_is_refused() {
        let (whole, mut random) = (bundle(None), fastrand::Rng::with_seed(1));
        let anywhere: Vec<_> = (0..100).map(|_| random.usize(..whole.len())).collect();
        for at in anywhere.into_iter().chain(whole.len() - 140..whole.len()) {
            let mut changed = whole.clone();
            changed[at] ^= 1 << random.u8(..8);
            assert!(Bundle::open(&changed).is_err() && Bundle::open(&whole[..at]).is_err(), "{at}");
        }
    }

    #[test]
    fn a_right_checksum_does_not_make_nonsense_a_bundle() {
        let (whole, mut random) = (bundle(None), fastrand::Rng::with_seed(2));
        let archive = &whole[..whole.len() - 136];
        for _ in 0..200 {
            let mut changed = archive[..random.usize(..1024)].to_vec();
            changed.extend(std::iter::repeat_with(|| random.u8(..)).take(2000));
            assert!(matches!(Bundle::open(&append(changed, None)), Err(Error::Malformed(_))));
        }
        let cut = remade(|it| it.program.truncate(100));
        assert!(matches!(cut.load(&[], None), Err(Error::Malformed(_))));
    }

    #[test]
    fn a_signature_does_not_carry_over_to_other_contents() {
        let key = SigningKey::parse(&SigningKey::generate().unwrap()).unwrap();
        let mut bytes = bundle(Some(&key));
        assert!(Bundle::open(&bytes).unwrap().load(&[key.public()], None).is_ok());
        bytes.truncate(bytes.len() - 40);
        bytes[600] ^= 1;
        bytes.extend(ring::digest::digest(&ring::digest::SHA256, &bytes).as_ref());
        bytes.extend(super::MAGIC.iter().chain(&[super::FORMAT]));
        assert!(Bundle::open(&bytes).is_err_and(|why| why.to_string().contains("signature")));
    }

    #[test]
    fn a_time_zone_that_this_device_lacks_is_refused_even_if_trusted() {
        let key = SigningKey::parse(&SigningKey::generate().unwrap()).unwrap();
        let program = check("a.hill", "site { zone \"Europe/Berlin\" }", &NoFiles).program;
        let bytes = build(&program, Some(&key)).unwrap().remove(0).1;
        assert!(Bundle::open(&bytes).unwrap().load(&[key.public()], None).is_ok());

        // As if it had been built on a machine that knows one more zone.
        let mut archive = super::verify(&bytes).unwrap().archive.to_vec();
        while let Some(at) = archive.windows(13).position(|name| name == b"Europe/Berlin") {
            archive[at..][..13].copy_from_slice(b"Europe/Utopia");
        }
        let bundle = Bundle::open(&append(archive, Some(&key))).unwrap();
        for trusted in [&[key.public()][..], &[]] {
            let why = bundle.load(trusted, None).err().unwrap().to_string();
            assert!(why.contains("there is no time zone called `Europe/Utopia`"), "{why}");
        }
    }

    #[test]
    fn an_older_program_is_compiled_again_and_a_newer_one_refused() {
        let of = |release: &'static str| {
            remade(|it| {
                it.manifest = Manifest { hill: release.into(), ..it.manifest.clone() };
                it.program = b"in some other form".into();
            })
        };
        assert_eq!(of("0.0.1").load(&[], None).unwrap().program.outputs.len(), 1);
        assert!(matches!(of("999.0.0").load(&[], None), Err(Error::TooNew(_))));
    }
}
