use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use super::failure::{Failure, say};
use crate::bundle::SigningKey;

/// Make a pair of keys, for `hill build --sign` and `hill run --trust`
#[derive(clap::Args)]
pub struct Args {
    /// The secret key goes in NAME.key, and the public one in NAME.pub
    name: PathBuf,
}

impl Args {
    pub fn run(self) -> Result<(), Failure> {
        let [secret_file, public_file] =
            ["key", "pub"].map(|it| self.name.with_added_extension(it));
        let secret = SigningKey::generate().unwrap_or_default();
        let key = SigningKey::parse(&secret)
            .ok_or(Failure::error("the system gives no random numbers"))?;
        if let Some(taken) = [&secret_file, &public_file].into_iter().find(|path| path.exists()) {
            return Err(Failure::Error(format!(
                "{} exists, and is left as it is",
                taken.display()
            )));
        }
        for (path, text, mode) in
            [(&secret_file, secret, 0o600), (&public_file, key.public().to_string(), 0o644)]
        {
            let file = File::options().write(true).create_new(true).mode(mode).open(path);
            file.and_then(|mut file| writeln!(file, "{text}"))
                .map_err(|why| Failure::cannot_write(path, why))?;
        }
        say(format_args!(
            "Keep {} secret. Devices need only {}:",
            secret_file.display(),
            public_file.display()
        ));
        Ok(writeln!(io::stdout(), "{}", key.public())?)
    }
}
