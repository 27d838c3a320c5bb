//! What a test can do to devices: `cut`, `delay`, `heal` and `crash`.

use crate::check::checker::Checker;
use crate::check::frame::Role;
use crate::check::names::Def;
use crate::diagnostic::Diagnostic;
use crate::program::{Expr, Mishap, MishapKind, Reach, StmtKind, TestCall};
use crate::source::Span;
use crate::syntax::ast::Arg;

impl Checker<'_> {
    /// A declaration of the same name comes first.
    pub(super) fn mishap_kind(&self, name: &str) -> Option<MishapKind> {
        let is_free =
            self.frame.role == Role::Test && self.names.lookup(self.frame.scope, name).is_none();
        MishapKind::ALL.into_iter().find(|kind| is_free && kind.word() == name)
    }

    pub(super) fn mishap(
        &mut self,
        kind: MishapKind,
        args: &[Arg],
        span: Span,
    ) -> Option<StmtKind> {
        let (length, names) = match (kind, args) {
            (MishapKind::Delay | MishapKind::Crash, [names @ .., last]) if !names.is_empty() => {
                (Some(self.length(&last.value, 0, "the length of time")), names)
            }
            _ => (None, args),
        };
        let defs: Vec<_> = names.iter().map(|name| self.resolve(&name.value)).collect();
        let reach = match defs[..] {
            _ if defs.iter().any(Def::is_broken) => return None,
            [] => Some(Reach::All),
            [Def::Device(device)] => Some(Reach::Device(device)),
            [Def::Device(one), Def::Device(other)] => Some(Reach::Pair(one, other)),
            [Def::Link(link, _)] => Some(Reach::Link(self.program.links[link].item.name.clone())),
            _ => None,
        };
        let Some(mishap) = reach.and_then(|reach| Mishap::new(kind, reach, length.is_some()))
        else {
            let message = format!("`{}` takes {}", kind.word(), kind.takes());
            self.report(Diagnostic::error("wrong-arguments", span, message));
            return None;
        };
        let length = length.unwrap_or(Expr::constant(0.0, span));
        Some(self.ask_simulator(TestCall::Suffer(mishap), vec![length], span))
    }
}
