//! hill, through its public embedding API.

use std::sync::Arc;

use hill::{Compiled, EffectKind, Engine, Panel, SenseId, Setup, Value};

use crate::workload::Peer;

pub struct Hill {
    engine: Engine,
    senses: Vec<SenseId>,
    panel: Panel,
}

impl Hill {
    pub fn new(compiled: Arc<Compiled>) -> Self {
        let mut engine = Engine::new(compiled, Setup::default());
        let senses: Vec<_> = (0..).map_while(|i| engine.sense(&format!("s{i}"))).collect();
        engine.step();
        Self { panel: engine.panel(&senses).expect("all are floats"), engine, senses }
    }

    #[inline]
    fn step(&mut self) -> u64 {
        self.engine.step();
        let effects = self.engine.effects();
        effects
            .map(|effect| {
                u64::from(matches!(effect.kind, EffectKind::Write { value: Value::Bool(true), .. }))
            })
            .sum()
    }
}

impl Peer for Hill {
    fn dense(&mut self, readings: &[f64]) -> u64 {
        self.engine.advance(self.engine.now() + 1000);
        self.engine.give_panel(&self.panel, readings);
        self.step()
    }

    fn sparse(&mut self, sense: usize, reading: f64) -> u64 {
        self.engine.advance(self.engine.now() + 1000);
        self.engine.give_number(self.senses[sense], reading);
        self.step()
    }
}
