//! A hand-written loop over all the rules, for the threshold condition.

use crate::workload::Peer;

pub struct ByHand {
    senses: Vec<f64>,
    outputs: Vec<bool>,
}

impl ByHand {
    pub fn new(rules: usize) -> Self {
        Self { senses: vec![0.0; rules], outputs: vec![false; rules] }
    }

    fn step(&mut self) -> u64 {
        let (count, mut switched) = (self.senses.len(), 0);
        for (i, output) in self.outputs.iter_mut().enumerate() {
            let next = if i + 1 == count { 0 } else { i + 1 };
            let on = self.senses[i] > 80.0 && self.senses[next] < 50.0;
            switched += u64::from(on && !*output);
            *output = on;
        }
        switched
    }
}

impl Peer for ByHand {
    fn dense(&mut self, readings: &[f64]) -> u64 {
        self.senses.copy_from_slice(readings);
        self.step()
    }

    fn sparse(&mut self, sense: usize, reading: f64) -> u64 {
        self.senses[sense] = reading;
        self.step()
    }
}
