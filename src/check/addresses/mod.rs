//! Keeps a value that is put into a URL, topic or path from changing its structure.
//!
//! From each argument that is an [`Address`], it goes back to the strings that were put together
//! to make it, and wraps their computed parts in [`Builtin::Piece`].

mod flow;
mod rewrite;

use std::ptr;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::diagnostic::Diagnostic;
use crate::program::{Address, Builtin, Callee, Expr, ExprKind, Program, Target};
use flow::{Flow, Place};

/// The expressions to wrap, each with what to wrap it in.
type Wraps = FxHashMap<*const Expr, Builtin>;

pub fn guard(program: &mut Program) -> Vec<Diagnostic> {
    let mut waiting = computed_addresses(program);
    if waiting.is_empty() {
        return Vec::new();
    }
    let mut flow = Flow::new(program);
    let (mut seen, mut wraps, mut errors) = (FxHashSet::default(), Wraps::default(), Vec::new());
    while let Some((place, address)) = waiting.pop() {
        if !seen.insert((ptr::from_ref(place.expr), address)) {
            continue;
        }
        if !is_assembled(place.expr) {
            waiting.extend(flow.origins(place).into_iter().map(|origin| (origin, address)));
            continue;
        }
        let mut written = String::new();
        for (index, expr) in parts(place.expr).into_iter().enumerate() {
            let part = Place { expr, ..place };
            if let Some(constant) = expr.as_constant() {
                written += &constant.to_string();
            } else if flow::is_fixed(expr) || is_verbatim(expr) {
                continue;
            } else if (index == 0 || address != Address::Url) && flow.is_written_here(part) {
                wraps.entry(ptr::from_ref(expr)).or_insert(Builtin::Verbatim);
                waiting.push((part, address));
            } else if address == Address::Url && !is_past_host(&written) {
                errors.push(in_host(program, expr));
                break;
            } else {
                wraps.insert(ptr::from_ref(expr), Builtin::Piece(address));
            }
        }
    }
    rewrite::wrap(program, &wraps);
    errors
}

/// The arguments that are addresses and are not known before the program runs.
fn computed_addresses(program: &Program) -> Vec<(Place<'_>, Address)> {
    let mut calls: Vec<(_, Target, &[Expr])> = Vec::new();
    for sink in program.outputs.iter().flat_map(|output| &output.sink) {
        calls.push((None, sink.target, &sink.args));
    }
    for (id, action) in program.actions.entries() {
        action.walk_exprs(&mut |expr| {
            if let ExprKind::Call(call) = &expr.kind
                && let Callee::Plugin(target, _) = call.callee
            {
                calls.push((Some(id), target, &call.args));
            }
        });
    }
    let addresses = calls.into_iter().flat_map(|(action, target, args)| {
        let addresses = args.iter().zip(&program.functions[target.function].addresses);
        addresses.filter_map(move |(expr, address)| Some((Place { action, expr }, (*address)?)))
    });
    addresses.filter(|(place, _)| !flow::is_fixed(place.expr)).collect()
}

fn is_assembled(expr: &Expr) -> bool {
    match &expr.kind {
        ExprKind::Interpolate(_) => true,
        ExprKind::Builtin(Builtin::Concat, parts) => !parts.iter().any(flow::is_list),
        _ => false,
    }
}

fn is_verbatim(expr: &Expr) -> bool {
    matches!(expr.kind, ExprKind::Builtin(Builtin::Verbatim, _))
}

/// The parts of `"a{b}" + c`, in order.
fn parts(expr: &Expr) -> Vec<&Expr> {
    match &expr.kind {
        ExprKind::Interpolate(parts) => parts.iter().map(|(part, _)| part).collect(),
        ExprKind::Builtin(Builtin::Concat, sides) => sides.iter().flat_map(parts).collect(),
        _ => vec![expr],
    }
}

/// Whether the constant text so far shows that a URL's host has ended.
fn is_past_host(written: &str) -> bool {
    written.split_once("://").map_or(written, |(_, rest)| rest).contains(['/', '?', '#', '&', '='])
}

fn in_host(program: &Program, part: &Expr) -> Diagnostic {
    let text = program.sources.text(part.span);
    Diagnostic::error("computed-host", part.span, format!("`{text}` could change this URL's host"))
        .help("put a `/` or `?` before it or, if it may choose the host, say so")
        .suggest(part.span, format!("verbatim({text})"))
}
