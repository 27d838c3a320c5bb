//! What a program says once: `site`, `decide` and `store`.

use crate::check::checker::Checker;
use crate::check::expr::CallSite;
use crate::check::names::Def;
use crate::check::types::{Fit, Ty, Typed, fit};
use crate::diagnostic::Diagnostic;
use crate::program::{Builtin, Expr, ExprKind, Item, Local, PureFn, Strategy};
use crate::syntax::ast::{self, ClauseKind, Decl, DeclKind, Name, Path};
use crate::value::Type;

impl Checker<'_> {
    fn is_first(&mut self, word: &'static str, decl: &Decl) -> bool {
        let first = *self.settings.entry(word).or_insert(decl.span);
        if first != decl.span {
            let message = format!("a program has only one `{word}`");
            let error = Diagnostic::error("duplicate-name", decl.span, message);
            self.report(error.label(first, "the first is here"));
        }
        first == decl.span
    }

    pub(super) fn check_site(&mut self, decl: &Decl) {
        let (mut latitude, mut longitude) = (None, None);
        if !self.is_first("site", decl) {
            return;
        }
        for clause in &decl.clauses {
            match &clause.kind {
                ClauseKind::Zone(zone) => self.check_zone(zone),
                ClauseKind::Latitude(it) => {
                    latitude = Some(self.constant_float(it, -90.0..=90.0, "a latitude"))
                }
                ClauseKind::Longitude(it) => {
                    longitude = Some(self.constant_float(it, -180.0..=180.0, "a longitude"))
                }
                _ => {}
            }
        }
        if latitude.is_some() != longitude.is_some() && !decl.incomplete {
            let message = "a site needs both its `latitude` and its `longitude`";
            self.error("missing-position", decl.span, message);
        }
        // A broken position is still one, so that nothing else complains of it.
        if latitude.is_some() || longitude.is_some() || decl.incomplete {
            let degrees = |given: Option<Option<f64>>| given.flatten().unwrap_or(0.0);
            self.program.site.position = Some((degrees(latitude), degrees(longitude)));
        }
    }

    fn check_zone(&mut self, written: &ast::Expr) {
        let Some(zone) = self.constant_text(written, "a time zone") else { return };
        if let Some(zone) = crate::program::Zone::find(&zone) {
            self.program.site.zone = Some(zone);
            return;
        }
        let known: Vec<_> = jiff::tz::db().available().map(|name| format!("\"{name}\"")).collect();
        let message = format!("there is no time zone called `{zone}`");
        let error = Diagnostic::error("invalid-value", written.span, message)
            .help("zones have names such as \"Europe/Berlin\" and \"America/New_York\"");
        let known = known.iter().map(String::as_str);
        self.report(error.suggest_nearest(&format!("\"{zone}\""), known));
    }

    pub fn require_position(&mut self) {
        if let (Some(span), None) = (self.reads_the_sun, self.program.site.position) {
            let message = format!("{} needs to know where this program runs", self.quote(span));
            let advice = "add `site { latitude 52.5; longitude 13.4 }`, with your own position";
            self.report(Diagnostic::error("missing-position", span, message).help(advice));
        }
    }

    pub(super) fn check_store(&mut self, decl: &Decl, path: &Path) {
        if self.is_first("store", decl) {
            self.program.store = self.link(path).map(|link| (link, decl.span));
        }
    }

    pub(super) fn check_decide(&mut self, decl: &Decl) {
        let strategy = match &decl.kind {
            _ if !self.is_first("decide", decl) => return,
            DeclKind::Decide(strategy) => self.strategy(strategy),
            DeclKind::DecideBy(function) => self.strategy_by(function),
            _ => None,
        };
        self.program.strategy = strategy.unwrap_or_default();
    }

    fn strategy(&mut self, written: &ast::Expr) -> Option<Strategy> {
        let (callee, site) = CallSite::of(written);
        let name = self.word(callee, "`decide`", &["greedy", "weighted", "random", "inference"])?;
        if name == "inference" {
            let [beta, temperature] = self.arguments(["beta?", "temperature?"], site)?;
            let mut number = |given: Option<&ast::Expr>, default, what| {
                given.map_or(Some(default), |it| self.constant_float(it, 0.0..=f64::MAX, what))
            };
            let (beta, temperature) =
                (number(beta, 1.0, "`beta`"), number(temperature, 0.0, "`temperature`"));
            return Some(Strategy::Inference { beta: beta?, temperature: temperature? });
        }
        self.arguments([], site)?;
        Some(match name {
            "weighted" => Strategy::Weighted,
            "random" => Strategy::Random,
            _ => Strategy::Greedy,
        })
    }

    /// One of the `words` that `owner` takes.
    pub(super) fn word(
        &mut self,
        written: &ast::Expr,
        owner: &str,
        words: &[&'static str],
    ) -> Option<&'static str> {
        let text = self.program.sources.text(written.span);
        let found = words.iter().find(|word| **word == text).copied();
        if found.is_none() && written.kind != ast::ExprKind::Error {
            self.unknown_member(owner, &Name { text: text.into(), span: written.span }, words);
        }
        found
    }

    /// Checks `decide by`. The engine gives and takes floats, so a `fn` with ints gets an adapter.
    fn strategy_by(&mut self, path: &Path) -> Option<Strategy> {
        let (id, signature) = match self.resolve_path(path) {
            Def::Fn(id, signature, _) => (id, signature),
            other => return self.wrong_kind(&other, path.span, "a `fn`"),
        };
        let takes =
            |at: usize, ty: &Ty| fit(&Ty::Float, ty) == Fit::Same || at == 0 && *ty == Ty::Int;
        let suits = signature.params.len() == 3
            && signature.params.iter().enumerate().all(|(at, param)| takes(at, &param.ty))
            && fit(&signature.returns, &Ty::Float).is_ok();
        if !suits {
            let message = format!("{} cannot rank rules", self.quote(path.span));
            let error = Diagnostic::error("type-mismatch", path.span, message);
            self.report(error.help(
                "it must be `fn (priority: float, urgency: float, confidence: float): float`",
            ));
            return None;
        }
        let span = path.span;
        let mut args: Vec<_> = (0..3).map(|at| Expr::local(Local(at), Type::Float, span)).collect();
        if signature.params[0].ty == Ty::Int {
            args[0] =
                Expr::new(ExprKind::Builtin(Builtin::Int, vec![args[0].clone()]), Type::Int, span);
        }
        let call = Typed::new(ExprKind::Fn(id, args), signature.returns.clone(), span);
        let body = self.coerce(call, &Ty::Float);
        let item = Item::new("decide#by", span);
        Some(Strategy::By(self.program.fns.push(PureFn { item, body })))
    }
}
