use super::failure::Failure;
use super::load::Disk;
use crate::plugins::Registry;

/// Serve an editor, with the Language Server Protocol on standard input and output
#[derive(clap::Args)]
pub struct Args {
    /// Changes nothing; some editors pass it
    #[arg(long, hide = true)]
    stdio: bool,
}

impl Args {
    pub fn run(self, plugins: &Registry) -> Result<(), Failure> {
        let cache = dirs::cache_dir().map(|folder| folder.join("hill"));
        let (connection, threads) = lsp_server::Connection::stdio();
        let served = crate::lsp::serve(connection, Box::new(Disk::new(plugins)), cache);
        // A message that cannot be read ends the connection, and its reader knows why.
        if served.as_ref().err().is_none_or(crate::lsp::Error::is_disconnection) {
            threads.join()?;
        }
        served.map_err(Failure::error)
    }
}
