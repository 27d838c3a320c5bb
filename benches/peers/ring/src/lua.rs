//! LuaJIT through mlua's safe API, written in several ways.

use mlua::{Function, Lua, Table};

use crate::workload::{Condition, Peer, Workload};

/// How the rules are written.
#[derive(Debug, Clone, Copy)]
pub enum Style {
    Loop,
    /// One closure for each rule, as a rule engine would keep them.
    Closures,
    /// Straight-line code for each rule, as a compiler to Lua would write it.
    Unrolled,
}

/// How the readings get in.
#[derive(Debug, Clone, Copy)]
pub enum Delivery {
    SetEach,
    NewTable,
}

pub const VARIANTS: [(Style, Delivery); 5] = [
    (Style::Loop, Delivery::SetEach),
    (Style::Loop, Delivery::NewTable),
    (Style::Closures, Delivery::SetEach),
    (Style::Closures, Delivery::NewTable),
    (Style::Unrolled, Delivery::NewTable),
];

pub struct LuaJit {
    lua: Lua,
    step: Function,
    senses: Table,
    delivery: Delivery,
}

/// Lua that sets `on` from `s[I]` and `s[J]`.
fn rule(condition: Condition) -> &'static str {
    match condition {
        Condition::Thresholds => "local on = s[I] > 80 and s[J] < 50",
        Condition::Arithmetic => "local on = s[I] - s[J] * 0.5 > 60.01",
        Condition::Timer => {
            "local on = false
             if s[I] > 80 and s[J] < 50 then
               if since[I] < 0 then since[I] = now end
               on = now - since[I] >= 3
             else since[I] = -1 end"
        }
        Condition::Window => {
            // Readings may come at any time, so each is kept with its own.
            "local w = windows[I]
             w.last = w.last + 1; w.sum = w.sum + s[I]
             w.times[w.last % 64 + 1] = now; w.values[w.last % 64 + 1] = s[I]
             while now - w.times[w.first % 64 + 1] >= 10 do
               w.sum = w.sum - w.values[w.first % 64 + 1]; w.first = w.first + 1
             end
             local on = w.sum / (w.last - w.first + 1) > 80.001 and s[J] < 50"
        }
    }
}

impl LuaJit {
    pub fn new(workload: &Workload, (style, delivery): (Style, Delivery)) -> mlua::Result<Self> {
        let (count, rule) = (workload.rules, rule(workload.condition));
        let rule =
            format!("{rule}\nif on ~= out[I] then out[I] = on; if on then n = n + 1 end end");
        let (prepare, body) = match style {
            Style::Loop => (
                String::new(),
                format!("for I = 1, {count} do local J = I % {count} + 1; {rule} end"),
            ),
            Style::Closures => (
                format!(
                    "local rules = {{}}
                         for I = 1, {count} do
                           local J = I % {count} + 1
                           rules[I] = function(s, n) {rule} return n end
                         end"
                ),
                format!("for i = 1, {count} do n = rules[i](s, n) end"),
            ),
            Style::Unrolled => {
                let one = |i: usize| {
                    rule.replace('I', &i.to_string()).replace('J', &(i % count + 1).to_string())
                };
                (String::new(), (1..=count).map(|i| format!("do {} end\n", one(i))).collect())
            }
        };
        let source = format!(
            "local out, since, windows, now = {{}}, {{}}, {{}}, 0
             for i = 1, {count} do
               out[i], since[i] = false, -1
               windows[i] = {{ first = 0, last = -1, sum = 0, times = {{}}, values = {{}} }}
             end
             {prepare}
             return function(s) local n = 0; now = now + 1; {body} return n end"
        );
        let lua = Lua::new();
        let senses = lua.create_sequence_from(workload.first.iter().copied())?;
        Ok(Self { step: lua.load(source).eval()?, senses, delivery, lua })
    }
}

impl Peer for LuaJit {
    fn dense(&mut self, readings: &[f64]) -> u64 {
        match self.delivery {
            Delivery::NewTable => {
                self.senses = self
                    .lua
                    .create_sequence_from(readings.iter().copied())
                    .expect("room for a table");
            }
            Delivery::SetEach => {
                for (index, &reading) in readings.iter().enumerate() {
                    self.senses.raw_seti(index + 1, reading).expect("a plain table");
                }
            }
        }
        self.step.call(&self.senses).expect("the rules run")
    }

    fn sparse(&mut self, sense: usize, reading: f64) -> u64 {
        self.senses.raw_seti(sense + 1, reading).expect("a plain table");
        self.step.call(&self.senses).expect("the rules run")
    }
}
