//! Pheromones, and what can be done with them.

use crate::check::checker::Checker;
use crate::check::expr::CallSite;
use crate::check::frame::Place;
use crate::check::names::Def;
use crate::check::types::{Ty, Typed};
use crate::diagnostic::Diagnostic;
use crate::program::{
    BoardOp, Callee, Decay, Expr, Item, Pheromone, PheromoneId, Query, SignalKind,
};
use crate::source::Span;
use crate::syntax::ast::{self, Clause, ClauseKind, Name};
use crate::value::Value;

const DEFAULT_FLOOR: f64 = 0.01;
const DEFAULT_LIMIT: u32 = 100_000;
const MEMBERS: [&str; 10] = [
    "deposit",
    "reinforce",
    "clear",
    "take",
    "strength",
    "at",
    "strongest",
    "latest",
    "traces",
    "len",
];

/// The type of a trace whose value is a `ty`.
pub fn trace_type(ty: &Ty) -> Ty {
    Ty::record([
        ("value", ty.clone()),
        ("place", Ty::Text),
        ("strength", Ty::Float),
        ("age", Ty::duration()),
        ("by", Ty::Text),
        ("trail", Ty::Int),
    ])
}

impl Checker<'_> {
    pub(super) fn define_pheromone(
        &mut self,
        item: Item,
        ty: &Option<ast::Type>,
        clauses: &[Clause],
    ) -> Def {
        let ty = self.optional_ty(ty);
        let (mut decay, mut floor, mut limit) = (None, None, None);
        for clause in clauses {
            match &clause.kind {
                ClauseKind::Decay(rule) => {
                    decay =
                        Some(rule.as_ref().and_then(|it| self.decay(it)).unwrap_or(Decay::Never))
                }
                ClauseKind::Floor(value) => {
                    floor = self.constant_float(value, 0.0..=f64::MAX, "`floor`")
                }
                ClauseKind::Limit(count) => limit = self.constant_count(count, 1, "`limit`"),
                _ => {}
            }
        }
        if decay.is_none() && !self.frame.is_incomplete {
            let message = format!("the pheromone {} must say how it fades", self.quote(item.span));
            let advice = "add `{ decay half_life(30s) }`, or `linear(D)`, `ttl(D)` or `never`";
            self.report(Diagnostic::error("missing-decay", item.span, message).help(advice));
        }
        let pheromone = Pheromone {
            item,
            ty: ty.to_type(),
            decay: decay.unwrap_or(Decay::Never),
            floor: floor.unwrap_or(DEFAULT_FLOOR),
            limit: limit.unwrap_or(DEFAULT_LIMIT),
        };
        Def::Pheromone(self.program.pheromones.push(pheromone), ty)
    }

    fn decay(&mut self, written: &ast::Expr) -> Option<Decay> {
        let (callee, site) = CallSite::of(written);
        let rule = match self.word(callee, "`decay`", &["half_life", "linear", "ttl", "never"])? {
            "half_life" => Decay::HalfLife,
            "linear" => Decay::Linear,
            "ttl" => Decay::Ttl,
            _ => return None,
        };
        let [period] = self.arguments(["period"], site)?;
        self.period(period?, "the time of a decay").map(rule)
    }

    /// `pheromone.name(args)`, where the pheromone is written at `at`.
    pub fn pheromone_call(
        &mut self,
        id: PheromoneId,
        ty: &Ty,
        at: Span,
        name: &Name,
        site: CallSite,
    ) -> Typed {
        let span = site.span;
        let Some((op, args, ty)) = self.without_secrets(|it| it.board_op(ty, at, name, site))
        else {
            return Typed::error(span);
        };
        let is_in_a_run = matches!(self.frame.context.place, Place::Body | Place::RuleCall);
        match op {
            BoardOp::Read(query) if !is_in_a_run => {
                let place = args.into_iter().next();
                self.signal("board", SignalKind::Board { pheromone: id, query, place }, ty, span)
            }
            _ => self.effect(Callee::Board(id, op), args, ty, span),
        }
    }

    fn board_op(
        &mut self,
        ty: &Ty,
        at: Span,
        name: &Name,
        site: CallSite,
    ) -> Option<(BoardOp, Vec<Expr>, Ty)> {
        let (query, ty) = match &*name.text {
            "deposit" => {
                let [value, place, strength] = if *ty == Ty::Nothing {
                    let [place, strength] = self.arguments(["at?", "strength?"], site)?;
                    [None, place, strength]
                } else {
                    self.arguments(["value", "at?", "strength?"], site)?
                };
                let mut or = |given: Option<&ast::Expr>, ty: &Ty, default: Value| {
                    let default = Expr::constant(default, ty.to_type(), site.span);
                    given.map_or(default, |it| self.expect(it, ty))
                };
                let args = vec![
                    or(value, ty, Value::Unknown),
                    or(strength, &Ty::Float, 1.0.into()),
                    or(place, &Ty::Text, "".into()),
                ];
                return Some((BoardOp::Deposit, args, Ty::Nothing));
            }
            "reinforce" => {
                let [place, by] = self.arguments(["at?", "by"], site)?;
                let mut args = vec![self.expect(by?, &Ty::Float)];
                args.extend(place.map(|place| self.expect(place, &Ty::Text)));
                return Some((BoardOp::Reinforce, args, Ty::Nothing));
            }
            word @ ("clear" | "take" | "at") => {
                let [place] = self.arguments([if word == "at" { "place" } else { "at?" }], site)?;
                let args = place.map(|place| self.expect(place, &Ty::Text)).into_iter().collect();
                return Some(match word {
                    "clear" => (BoardOp::Clear, args, Ty::Nothing),
                    "take" => (BoardOp::Take, args, trace_type(ty)),
                    _ => (BoardOp::Read(Query::At), args, Ty::Float),
                });
            }
            "strength" => (Query::Strength, Ty::Float),
            "strongest" => (Query::Strongest, Ty::Text),
            "latest" => (Query::Latest, trace_type(ty)),
            "traces" => (Query::Traces, Ty::list(trace_type(ty))),
            "len" => (Query::Len, Ty::Int),
            _ => {
                self.unknown_member(&format!("the pheromone {}", self.quote(at)), name, &MEMBERS);
                return None;
            }
        };
        self.arguments([], site)?;
        Some((BoardOp::Read(query), Vec::new(), ty))
    }
}
