use std::io::{self, Write};
use std::path::PathBuf;

use super::failure::Failure;
use super::load;
use crate::pictures::Graph;
use crate::plugins::Registry;

/// Draw how a program's senses reach its outputs, as a Mermaid or Graphviz diagram
#[derive(clap::Args)]
pub struct Args {
    /// The program
    file: PathBuf,
    /// The language of the diagram
    #[arg(long, value_enum, default_value = "mermaid")]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Mermaid,
    Dot,
}

impl Args {
    pub fn run(self, plugins: &Registry) -> Result<(), Failure> {
        let checked = load::check(&self.file, None, plugins)?;
        load::report(&checked)?;
        let graph = Graph::new(&checked.program);
        let text = match self.format {
            Format::Mermaid => graph.to_mermaid(),
            Format::Dot => graph.to_dot(),
        };
        Ok(io::stdout().write_all(text.as_bytes())?)
    }
}
