//! The TLS settings of a client.

use std::sync::Arc;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, RootCertStore};

use super::{Error, Settings};

/// Trusts the authorities in the file `ca`, or else the system's, and shows `cert` and `key`.
#[allow(deprecated, reason = "unlike aws-lc, ring cross-compiles without cmake")]
pub fn client(settings: &Settings) -> Result<ClientConfig, Error> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(match settings.optional("ca") {
        Some(path) => certificates("ca", path)?,
        None => rustls_native_certs::load_native_certs().certs,
    });
    let config =
        ClientConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()))
            .with_safe_default_protocol_versions()
            .map_err(Error::new)?
            .with_root_certificates(roots);
    match (settings.optional("cert"), settings.optional("key")) {
        (None, None) => Ok(config.with_no_client_auth()),
        (Some(cert), Some(key)) => {
            let key = PrivateKeyDer::from_pem_file(key).map_err(|why| unreadable("key", why))?;
            config.with_client_auth_cert(certificates("cert", cert)?, key).map_err(Error::new)
        }
        _ => Err(Error::new("`cert` and `key` must be given together")),
    }
}

fn certificates(setting: &str, path: &str) -> Result<Vec<CertificateDer<'static>>, Error> {
    let found: Vec<_> = CertificateDer::pem_file_iter(path)
        .and_then(Iterator::collect)
        .map_err(|why| unreadable(setting, why))?;
    if found.is_empty() {
        return Err(unreadable(setting, "it holds no certificate"));
    }
    Ok(found)
}

/// The path stays out of the message, in case a key was given in its place.
fn unreadable(setting: &str, why: impl std::fmt::Display) -> Error {
    Error::new(format!("cannot read the PEM file that `{setting}` names: {why}"))
}
