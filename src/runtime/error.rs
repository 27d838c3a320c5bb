//! The ways in which a start can fail.

/// Why a program could not start. Nothing has been sent.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("the environment does not have {}", .0.join(", "))]
    MissingVariables(Vec<String>),
    #[error(
        "HILL_MESH_KEY must have at least {0} characters; `openssl rand -hex 32` makes a good one"
    )]
    ShortKey(usize),
    #[error("cannot open `{name}`: {why}")]
    Plugin { name: String, why: String },
    /// The state folder is in use, or cannot be made.
    #[error(transparent)]
    State(Box<dyn std::error::Error + Send + Sync>),
    #[error("cannot start: {0}")]
    System(#[from] std::io::Error),
}
