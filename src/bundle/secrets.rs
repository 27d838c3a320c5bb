//! Every bundle holds the sources, so a password that is written in them would go to every device.

use crate::diagnostic::Diagnostic;
use crate::program::{Expr, ExprKind, Program};

pub fn written_secrets(program: &Program) -> Vec<Diagnostic> {
    // A link's `key` is the path of a file.
    let links = program.links.iter().flat_map(|link| &link.args).filter(|(name, _)| name != "key");
    let args = links.chain(program.models.iter().flat_map(|model| &model.args));
    let written = args.filter(|(name, arg)| {
        let is_secret = matches!(name.as_str(), "password" | "token" | "key");
        written_text(arg).is_some_and(|text| is_secret && !text.is_empty() || has_password(text))
    });
    let errors = written.map(|(_, arg)| {
        let message = "this would put a password or a key in every bundle";
        Diagnostic::error("secret-in-source", arg.span, message)
            .help("write `secret(\"NAME\")`, and set that variable on the devices that need it")
    });
    errors.collect()
}

fn written_text(arg: &Expr) -> Option<&str> {
    match &arg.kind {
        ExprKind::Const(value) => value.as_text(),
        ExprKind::Env(variable) => variable.default.as_deref(),
        _ => None,
    }
}

/// Whether a URL is like `redis://user:password@host`.
fn has_password(url: &str) -> bool {
    let authority = url.split_once("://").and_then(|(_, rest)| rest.split('/').next());
    let login = authority.and_then(|authority| authority.rsplit_once('@')?.0.split_once(':'));
    login.is_some_and(|(_, password)| !password.is_empty())
}
