//! A run cannot resume inside `atomic`, `try` or `undo`.

use crate::diagnostic::Diagnostic;
use crate::program::facts::Calls;
use crate::program::{ActionId, ExprKind, Program, Stmt, StmtKind, Table, Walk};
use crate::source::Span;

pub fn check(program: &Program, calls: &Calls) -> Vec<Diagnostic> {
    // Leaving out those that are reported where they stand.
    let reached = calls.first_reached(|id| {
        let mut first = None;
        visit(&program.actions[id].body, None, &mut |statement, inside| {
            if matches!(statement.kind, StmtKind::Checkpoint) && inside.is_none() {
                first.get_or_insert(statement.span);
            }
        });
        first
    });
    let mut found = Vec::new();
    for action in program.actions.iter() {
        visit(&action.body, None, &mut |statement, inside| {
            found.extend(inside.and_then(|inside| misplaced(program, &reached, statement, inside)));
        });
    }
    found
}

/// Visits each statement, with the word of the innermost block around it that forbids checkpoints.
fn visit(block: &[Stmt], inside: Option<&str>, each: &mut impl FnMut(&Stmt, Option<&str>)) {
    for statement in block {
        each(statement, inside);
        match &statement.kind {
            StmtKind::Atomic { body, .. } => visit(body, Some("atomic"), each),
            StmtKind::Undo { body, .. } => visit(body, Some("undo"), each),
            StmtKind::Try { body, catch, .. } => {
                visit(body, Some("try"), each);
                visit(catch, inside, each);
            }
            _ => statement.blocks().into_iter().for_each(|inner| visit(inner, inside, each)),
        }
    }
}

fn misplaced(
    program: &Program,
    reached: &Table<ActionId, Option<Span>>,
    statement: &Stmt,
    inside: &str,
) -> Option<Diagnostic> {
    let error = |span, message| {
        Diagnostic::error("misplaced-checkpoint", span, message)
            .help(format!("a run cannot resume in the middle of `{inside}`; move it outside"))
    };
    if matches!(statement.kind, StmtKind::Checkpoint) {
        return Some(error(statement.span, format!("a `checkpoint` cannot be inside `{inside}`")));
    }
    let mut found = None;
    statement.kind.visit_exprs(&mut |expr| {
        if let (ExprKind::Call(call), None) = (&expr.kind, found) {
            found =
                call.callee.actions().iter().find_map(|&id| Some((id, reached[id]?, expr.span)));
        }
    });
    let (action, checkpoint, span) = found?;
    let name = &program.actions[action].item.name;
    let message = format!("`{name}` has a `checkpoint`, so it cannot run inside `{inside}`");
    Some(error(span, message).label(checkpoint, "the checkpoint is here"))
}
