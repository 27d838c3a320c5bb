use super::failure::{Failure, warn};
use super::live::{self, Running};
use crate::runtime::control::Command;

/// Print the latest lines of a running program's trace
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    running: Running,
    /// Go on printing until the program stops
    #[arg(long, short)]
    follow: bool,
    /// Print JSON Lines
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self) -> Result<(), Failure> {
        let replies = self.running.find()?.send(&Command::Logs { follow: self.follow });
        for reply in replies.map_err(Failure::error)? {
            let reply = reply.map_err(Failure::error)?;
            if reply.ok { live::print(&reply, self.json)? } else { warn(reply.text) }
        }
        Ok(())
    }
}
