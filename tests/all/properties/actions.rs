//! Random action bodies. Each run has a number, `run`, and logs its undos for the oracle.

use super::colony;
use super::expressions::Generator;

/// Where a block stands.
#[derive(Clone, Copy)]
pub struct Context {
    pub depth: u32,
    /// How many actions it may call. Those with odd numbers may have checkpoints.
    pub callees: usize,
    pub may_checkpoint: bool,
    pub is_undo: bool,
}

pub struct BodyGenerator<'a> {
    pub generator: &'a mut Generator,
    pub names: u32,
}

impl BodyGenerator<'_> {
    pub fn block(&mut self, context: Context) -> String {
        let statements = (0..self.generator.0.u8(1..4)).map(|_| self.statement(context));
        statements.collect::<Vec<_>>().join("; ")
    }

    fn statement(&mut self, context: Context) -> String {
        self.names += 1;
        let (name, length) = (format!("x{}", self.names), self.generator.length());
        let numbered = format!("serial = serial + 1; let {name} = serial");
        let inner = Context { depth: context.depth.saturating_sub(1), ..context };
        let sealed = Context { may_checkpoint: false, ..inner };
        match self.generator.0.u8(..if context.depth == 0 { 14 } else { 21 }) {
            1 | 2 => {
                format!(
                    "hold {} = {}; wait {length}",
                    self.generator.output(),
                    !self.generator.one_in(6)
                )
            }
            3 => format!("{numbered}; file.append(\"shaky\", \"{{{name}}}\")"),
            // This call never fails, so only a crash could make the step try again.
            4 => format!(
                "{numbered}; step s{name} retry 2 {{ file.append(\"sure\", \"{{{name}}}\") }}"
            ),
            5 => format!("let {name}: string = file.read(\"shaky\"); log(\"read {{{name}}}\")"),
            6 => {
                let condition = self.generator.condition(1, false);
                let awaited = if self.generator.one_in(3) { "press" } else { &condition };
                let hold = format!("hold {} = true", self.generator.output());
                format!("step s{name} timeout {length} {{ {hold}; wait until {awaited} }}")
            }
            7 => {
                let changes = [
                    "flag = not flag",
                    "level = mod(level + 1, 4)",
                    "emit ping",
                    "log(\"{random()}\")",
                ];
                format!("wait {length}; {}", self.generator.pick(&changes))
            }
            0 | 8 if context.may_checkpoint => "checkpoint; log(\"kept {run}\")".into(),
            9 | 10 if !context.is_undo => {
                let undo = Context { depth: 0, callees: 0, may_checkpoint: false, is_undo: true };
                let body = format!("log(\"undo {{run}} {{{name}}}\"); {}", self.block(undo));
                format!("{numbered}; log(\"arm {{run}} {{{name}}}\"); undo {length} {{ {body} }}")
            }
            11 if context.callees > 0 => {
                let callee = self.generator.0.usize(..context.callees);
                format!("act{}(run)", if context.may_checkpoint { callee } else { callee & !1 })
            }
            12 => format!(
                "wait {length}; if {} {{ fail \"no\" }}",
                self.generator.condition(0, false)
            ),
            13 => colony::touch(self.generator, &name),
            14 | 20 => format!("atomic {length} {{ {} }}", self.block(sealed)),
            15 | 16 => format!(
                "try {{ {} }} catch {name} {{ {} }}",
                self.block(sealed),
                self.block(sealed)
            ),
            17 | 18 => {
                let tries = self.generator.pick(&["retry 1", "timeout 2s retry 2", "timeout 3s"]);
                format!("step s{name} {tries} {{ {} }}", self.block(inner))
            }
            19 => format!("repeat 2 {{ {} }}", self.block(inner)),
            _ => format!("wait {length}"),
        }
    }
}
