//! What each code means. The page in the manual is the one source.

const PAGE: &str = include_str!("../../docs/checks.md");

#[derive(Debug, Clone, Copy)]
pub struct Explanation {
    pub code: &'static str,
    /// Markdown.
    pub reason: &'static str,
    /// A program with this finding.
    pub wrong: &'static str,
    /// The same, put right.
    pub right: &'static str,
}

impl Explanation {
    pub fn all() -> impl Iterator<Item = Self> {
        PAGE.split("\n### `").skip(1).filter_map(|section| {
            let (code, rest) = section.split_once('`')?;
            let (reason, rest) = rest.split_once("```hill wrong")?;
            let (wrong, rest) = rest.split_once("```")?;
            let (right, _) = rest.split_once("```hill")?.1.split_once("```")?;
            Some(Self { code, reason: reason.trim(), wrong: wrong.trim(), right: right.trim() })
        })
    }
}
