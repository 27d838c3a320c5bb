//! Random expressions, over so few numbers that readings often land on a threshold.

use fastrand::Rng;

pub const SENSES: [&str; 3] = ["a", "b", "c"];
pub const BOARDS: [&str; 2] = ["p0", "p1"];
pub const OUTPUTS: usize = 4;

pub struct Generator(pub Rng);

impl Generator {
    pub fn one_in(&mut self, count: u8) -> bool {
        self.0.u8(..count) == 0
    }

    pub fn pick(&mut self, words: &[&'static str]) -> &'static str {
        words[self.0.usize(..words.len())]
    }

    pub fn millis(&mut self) -> i64 {
        [500, 1000, 1000, 1500, 2000, 3000, 5000][self.0.usize(..7)]
    }

    pub fn length(&mut self) -> String {
        format!("{}ms", self.millis())
    }

    pub fn output(&mut self) -> String {
        format!("o{}", self.0.usize(..OUTPUTS))
    }

    pub fn place(&mut self) -> &'static str {
        self.pick(&["\"hall\"", "\"yard\""])
    }

    /// A float from a window.
    pub fn window(&mut self) -> String {
        let (of, length) = (self.pick(&["a", "b", "c", "blend"]), self.length());
        match self.pick(&["mean", "min", "max", "rate", "last"]) {
            "rate" => format!("({of}.rate({length}) * 1s)"),
            statistic => format!("{of}.{statistic}({length})"),
        }
    }

    /// A float that a pheromone gives.
    pub fn scent(&mut self) -> String {
        let board = self.pick(&BOARDS);
        match self.0.u8(..7) {
            0 | 1 => format!("{board}.strength"),
            2 | 3 => format!("{board}.at({})", self.place()),
            4 => format!("{board}.latest.strength"),
            5 => format!("({board}.len * 1.0)"),
            _ => format!("({board}.traces.map(it => it.value).sum() * 0.5)"),
        }
    }

    fn constant(&mut self) -> &'static str {
        self.pick(&["0.0", "1.0", "2.0", "2.5", "3.0", "4.0"])
    }

    /// A float. Only with `remembers` may it have time operators.
    pub fn number(&mut self, depth: u32, remembers: bool) -> String {
        let sense = self.pick(&SENSES);
        if depth == 0 {
            return if self.one_in(4) { self.constant() } else { sense }.into();
        }
        let [x, y] = [(); 2].map(|()| self.number(depth - 1, remembers));
        match self.0.u8(..if remembers { 19 } else { 9 }) {
            0 | 1 => format!("({x} {} {y})", self.pick(&["+", "-", "*", "/"])),
            2 => format!("{}({x}, {y})", self.pick(&["min", "max"])),
            3 => format!("{}({x} - 2.0)", self.pick(&["abs", "sqrt", "-"])),
            4 => format!("({sense} ?? {y})"),
            5 => format!("(if {} then {x} else {y})", self.condition(depth - 1, remembers)),
            6 => format!("clamp({x}, 1.0, 3.0)"),
            7 => format!("({x} + level)"),
            8 => sense.into(),
            9..16 => self.window(),
            16 => format!("confidence({})", self.pick(&["a", "blend", "fuse.ensemble(a, b, c)"])),
            _ => {
                let methods = ["mean", "median", "latest", "best", "bayes", "ensemble"];
                format!("fuse.{}(a, b, c)", self.pick(&methods))
            }
        }
    }

    pub fn condition(&mut self, depth: u32, remembers: bool) -> String {
        let (sense, op) =
            (self.pick(&SENSES), self.pick(&["<", "<=", ">", ">=", ">", "<", "==", "!="]));
        if depth == 0 {
            return match self.0.u8(..10) {
                0 => self.pick(&["door", "flag", "(level > 1)", "healthy(a)"]).into(),
                1 => format!("({sense} in 1.0..3.0)"),
                2 => format!("known({sense})"),
                _ => format!("({sense} {op} {})", self.constant()),
            };
        }
        let [p, q] = [(); 2].map(|()| self.condition(depth - 1, remembers));
        let (length, event) = (self.length(), self.pick(&["press", "knock", "ping"]));
        match self.0.u8(..if remembers { 24 } else { 6 }) {
            0 => p,
            1 | 2 => format!("({p} {} {q})", self.pick(&["and", "or"])),
            3 => format!("(not {p})"),
            4 => format!("({} {op} {})", self.number(depth, remembers), self.number(0, false)),
            5 => format!("({p} ?? {})", self.pick(&["true", "false"])),
            6 | 7 => format!("({p} for {length})"),
            8 => format!("({p} within {length})"),
            9 | 10 => format!("({p} until {q})"),
            11 => format!(
                "({event} {})",
                if self.one_in(2) { format!("within {length}") } else { format!("until {q}") }
            ),
            12 => format!("({p}.total({}) {op} 1s)", self.period()),
            13 => format!("({event}.count({}) {op} 1)", self.period()),
            14 => format!("(age({sense}) {op} {length})"),
            15 => "(clock in 00:00:07..00:00:19)".into(),
            16 | 17 => format!("({} {op} {})", self.scent(), self.constant()),
            18 => format!("({}.strongest == {})", self.pick(&BOARDS), self.place()),
            19 => format!("({}.latest.age {op} {length})", self.pick(&BOARDS)),
            _ => format!("({} {op} {})", self.number(depth, true), self.constant()),
        }
    }

    fn period(&mut self) -> String {
        if self.one_in(3) { "since: press".into() } else { self.length() }
    }
}
