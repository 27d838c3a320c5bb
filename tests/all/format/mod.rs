//! `hill fmt`: the style, what it never changes, and how it treats files.

mod command;
mod properties;
mod style;
