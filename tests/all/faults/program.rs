//! Random programs, made of features that each try some promises, and random edits of them.

use std::fmt::Write;

use fastrand::Rng;

/// A few declarations that belong together. Its names are used by no other feature.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Feature {
    /// A second device, whose rules hold an output and call an action of the first.
    Office,
    /// A thermostat under a guard, which may latch.
    Heater,
    /// A pump that is tied to two valves, under a guard on a slow sensor.
    Garden,
    /// A pump that its holder would keep on for ever.
    Sump,
    /// A number that follows a sensor.
    Fan,
    /// A switch with no limits.
    Lamp,
    /// A run that numbers its doses, and reports each.
    Doser,
    /// A state with a unit, which a schedule reports.
    Stock,
    Plan,
    /// A model with a budget, whose tool holds an output.
    Model,
}

use Feature::*;

const FEATURES: [Feature; 10] =
    [Office, Heater, Garden, Sump, Fan, Lamp, Doser, Stock, Plan, Model];

/// A change to the text that does not change what the program is for.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Edit {
    /// Renames the feature's outputs, or else gives them other addresses. No story has both, as
    /// nothing could then tell that they are the same outputs.
    Output(Feature),
    RenameRules(Feature),
    MoveSenses(Feature),
    Remove(Feature),
    /// Writes quantities in other units.
    Units,
    /// Puts a latch in front of the heater's.
    AddLatch,
    /// Changes a setting of the link, but not its broker.
    LinkSetting,
    Reverse,
}

/// A program's features, and its versions.
#[derive(Clone)]
pub struct Design {
    pub seed: u64,
    pub features: Vec<Feature>,
    pub versions: Vec<Version>,
}

#[derive(Clone, Default)]
pub struct Version {
    /// How it differs from the first.
    pub edits: Vec<Edit>,
    /// The file is half written, and has only so many hundredths of its lines.
    pub cut: Option<usize>,
}

impl Design {
    pub fn new(rng: &mut Rng) -> Self {
        let mut features = Vec::from(FEATURES);
        rng.shuffle(&mut features);
        features.truncate(rng.usize(1..=4));
        // The devices come first, so that a half-written file has them too.
        features.sort_by_key(|it| *it != Office);
        let (mut versions, mut edits) = (vec![Version::default()], Vec::new());
        for _ in 0..if rng.bool() { rng.usize(1..=3) } else { 0 } {
            for _ in 0..rng.usize(1..=2) {
                let feature = features[rng.usize(..features.len())];
                let edit = match rng.u8(..11) {
                    0..3 => Edit::Output(feature),
                    3 | 4 => Edit::RenameRules(feature),
                    5 => Edit::MoveSenses(feature),
                    6 => Edit::Remove(feature),
                    7 => Edit::Units,
                    8 => Edit::AddLatch,
                    9 => Edit::LinkSetting,
                    _ => Edit::Reverse,
                };
                match edits.iter().position(|it| *it == edit) {
                    Some(index) => drop(edits.remove(index)),
                    None => edits.push(edit),
                }
            }
            let cut = (rng.u8(..5) == 0).then(|| rng.usize(..100));
            versions.push(Version { edits: edits.clone(), cut });
        }
        Self { seed: rng.u64(..), features, versions }
    }

    pub fn text(&self, version: &Version) -> String {
        let has = |edit| version.edits.contains(&edit);
        let status = if has(Edit::LinkSetting) { ", status: \"status\"" } else { "" };
        let mut head = format!("link hub = mqtt(\"mqtt://hub\"{status})\n");
        head += "link relay = mqtt(\"mqtt://relay\")\n";
        let mut blocks = Vec::new();
        for &feature in &self.features {
            // Each has dice of its own, so that it stays the same when the others are taken away.
            let mut rng = Rng::with_seed(self.seed ^ feature as u64);
            let mut author =
                Author { renames: rng.bool(), rng, feature, version, text: String::new() };
            author.write();
            match feature {
                Office => head += &author.text,
                _ if has(Edit::Remove(feature)) => {}
                _ => blocks.push(author.text),
            }
        }
        if has(Edit::Reverse) {
            blocks.reverse();
        }
        let body = blocks.concat();
        let count = body.lines().count() * version.cut.unwrap_or(100) / 100;
        head + &String::from_iter(body.split_inclusive('\n').take(count))
    }
}

/// Writes one feature, a declaration to a line, and each after all that it names.
struct Author<'a> {
    rng: Rng,
    feature: Feature,
    version: &'a Version,
    /// Whether [`Edit::Output`] renames.
    renames: bool,
    text: String,
}

macro_rules! line {
    ($author:ident, $($format:tt)*) => {{
        let line = format!($($format)*);
        writeln!($author.text, "{line}").unwrap()
    }};
}

impl Author<'_> {
    fn has(&self, edit: Edit) -> bool {
        self.version.edits.contains(&edit)
    }

    fn pick(&mut self, choices: &[&'static str]) -> &'static str {
        choices[self.rng.usize(..choices.len())]
    }

    /// One of the choices in one case of so many, and else nothing.
    fn sometimes(&mut self, cases: u8, choices: &[&'static str]) -> &'static str {
        let choice = self.pick(choices);
        if self.rng.u8(..cases) == 0 { choice } else { "" }
    }

    fn rule(&self, name: &str) -> String {
        format!("{name}{}", if self.has(Edit::RenameRules(self.feature)) { "_too" } else { "" })
    }

    fn sense(&mut self, name: &str, ty: &str, stales: &[&'static str]) {
        let moved = if self.has(Edit::MoveSenses(self.feature)) { "/new" } else { "" };
        let stale = self.pick(stales);
        let remember = self.sometimes(4, &["; remember true"]);
        let remember = if stale == "never" { "" } else { remember };
        line!(
            self,
            "sense {name}: {ty} from hub.topic(\"s/{name}{moved}\") {{ stale {stale}{remember} }}"
        );
    }

    /// Declares an output, and gives the name that it has in this version.
    fn output(&mut self, name: &str, ty: &str, clauses: &str) -> String {
        let (renamed, moved) = match self.has(Edit::Output(self.feature)) {
            true if self.renames => ("_too", ""),
            true => ("", "/new"),
            false => ("", ""),
        };
        let (link, safe) =
            (self.pick(&["hub", "hub", "relay"]), if ty == "%" { "0%" } else { "false" });
        let refresh = self.sometimes(3, &["; refresh 2min", "; refresh never"]);
        let mut readback = String::new();
        if self.rng.u8(..3) == 0 {
            let stale = self.pick(&["never", "never", "10min"]);
            line!(
                self,
                "sense {name}_is: {ty} from {link}.topic(\"r/{name}{moved}\") {{ stale {stale} }}"
            );
            readback = format!("; readback {name}_is{}", self.sometimes(2, &["; settle 3s"]));
        }
        line!(
            self,
            "output {name}{renamed}: {ty} to {link}.publish(\"o/{name}{moved}\", value) \
             {{ safe {safe}{clauses}{refresh}{readback} }}"
        );
        format!("{name}{renamed}")
    }

    /// Limits on time, but for `max_on`.
    fn limits(&mut self) -> String {
        let quota = self.sometimes(3, &["; quota 5min per 1d", "; quota 2min per 10min"]);
        let min_off = self.sometimes(3, &["; min_off 20s", "; min_off 5min"]);
        format!("{quota}{min_off}{}", self.sometimes(6, &["; min_on 30s"]))
    }

    fn all_limits(&mut self) -> String {
        self.limits() + self.sometimes(2, &["; max_on 1min", "; max_on 8min"])
    }

    fn write(&mut self) {
        match self.feature {
            Office => self.office(),
            Heater => self.heater(),
            Garden => self.garden(),
            Sump => self.sump(),
            Fan => self.fan(),
            Lamp => self.lamp(),
            Doser => self.doser(),
            Stock => self.stock(),
            Plan => self.plan(),
            Model => self.model(),
        }
    }

    fn office(&mut self) {
        self.sense("crowded", "bool", &["5min"]);
        let limits = self.all_limits();
        let (vent, horn) = (self.output("vent", "bool", ""), self.output("horn", "bool", &limits));
        let (air, call) = (self.rule("air"), self.rule("call"));
        line!(self, "event ring from hub.topic(\"e/ring\")");
        line!(self, "state rings: int = 0");
        line!(
            self,
            "action honk(n: int) {{ hub.publish(\"c/honk\", n); hold {horn} = true; wait 20s }}"
        );
        line!(self, "instinct {air} {{ when crowded; hold {vent} = true }}");
        line!(self, "instinct {call} {{ on ring; do {{ rings = rings + 1; honk(rings) }} }}");
        let via = self.pick(&["hub", "relay"]);
        line!(self, "device shed {{ via {via}; silence 2min; runs * }}");
        line!(
            self,
            "device office {{ via {via}; silence 2min; runs crowded, ring, rings, {air}, {call} }}"
        );
    }

    fn heater(&mut self) {
        self.sense("temp", "degC", &["90s", "10min"]);
        let limits = self.all_limits();
        let heater = self.output("heater", "bool", &limits);
        let hot = if self.has(Edit::Units) { "104degF" } else { "40degC" };
        let mut when = format!(
            "(temp > {hot}{})",
            self.pick(&["", " until temp < 20degC", " until temp < 20degC"])
        );
        if self.has(Edit::AddLatch) {
            when = format!("(temp < -30degC until temp > -20degC) or {when}");
        }
        let (warm, guard) = (self.rule("warm"), self.rule("overheat"));
        let cold = self.pick(&["", "when temp < 30degC; ", "when temp < 30degC; "]);
        line!(self, "instinct {warm} {{ {cold}hold {heater} = true }}");
        let [kind, priority] = [["reflex", ""], ["instinct", " priority 150"]][self.rng.usize(..2)];
        line!(self, "{kind} {guard}{priority} {{ when {when}; hold {heater} = false }}");
    }

    fn garden(&mut self) {
        self.sense("zone", "int", &["3min", "never"]);
        self.sense("leak", "bool", &["25h", "25h", "never", "5min"]);
        let limits = [self.limits(), String::new(), self.all_limits()];
        let (lawn, beds) =
            (self.output("lawn", "bool", &limits[0]), self.output("beds", "bool", &limits[1]));
        let gate = if self.rng.u8(..4) > 0 {
            format!("{lawn} or {beds}")
        } else {
            format!("{lawn} and zone < 2")
        };
        let pump = self.output("pump", "bool", &format!("; only_if {gate}{}", limits[2]));
        if self.rng.bool() {
            line!(self, "exclusive {lawn}, {beds}");
        }
        let [first, second, flood] = ["first", "second", "flood"].map(|name| self.rule(name));
        line!(self, "reflex {flood} {{ when leak; hold {pump} = false }}");
        line!(
            self,
            "instinct {first} {{ when zone in 1..2; hold {lawn} = true; hold {pump} = true }}"
        );
        let holds = format!("hold {beds} = true; hold {pump} = true");
        let clauses =
            if self.rng.u8(..3) > 0 { holds } else { format!("keep {{ {holds}; wait 2min }}") };
        line!(self, "instinct {second} priority 60 {{ when zone >= 2; {clauses} }}");
    }

    fn sump(&mut self) {
        self.sense("high", "bool", &["2min", "1h"]);
        let limits = self.limits() + self.pick(&["; max_on 1min", "; max_on 5min"]);
        let (sump, drain) = (self.output("sump", "bool", &limits), self.rule("drain"));
        let hold = format!("hold {sump} = true");
        match self.rng.u8(..3) {
            0 => line!(self, "reflex {drain} {{ when high; do {{ {hold}; wait 1d }} }}"),
            1 => line!(self, "instinct {drain} {{ when high; keep {{ {hold}; wait 1d }} }}"),
            _ => line!(self, "instinct {drain} {{ when high; {hold} }}"),
        }
    }

    fn fan(&mut self) {
        self.sense("demand", "%", &["1min", "never"]);
        let limits = self.all_limits() + self.sometimes(2, &["; valid 20%..80%"]);
        let (fan, follow) = (self.output("fan", "%", &limits), self.rule("follow"));
        line!(self, "instinct {follow} {{ when demand > 5%; hold {fan} = demand }}");
    }

    fn lamp(&mut self) {
        self.sense("dark", "bool", &["4min", "never"]);
        let kept = self.sometimes(3, &["; keep_at_stop true"]);
        let (lamp, light) = (self.output("lamp", "bool", kept), self.rule("light"));
        line!(self, "instinct {light} {{ when dark; hold {lamp} = true }}");
    }

    fn doser(&mut self) {
        let limits = self.all_limits();
        let (doser, dose) = (self.output("doser", "bool", &limits), self.rule("dose"));
        let hold = format!("hold {doser} = true; wait {}", self.pick(&["200ms", "4s", "40s"]));
        let body = match self.rng.u8(..4) {
            0 => format!("step give {{ atomic 1min {{ {hold} }} }}"),
            1 => format!("step give retry 2 {{ {hold} }}"),
            2 => format!("undo {{ hub.publish(\"c/undone\", n) }}; step give {{ {hold} }}"),
            _ => format!("step give {{ {hold} }}"),
        };
        line!(self, "event go from hub.topic(\"e/go\")");
        line!(self, "state doses: int = 0");
        line!(
            self,
            "instinct {dose} {{ on go; busy drop; do {{ doses = doses + 1; let n = doses; \
             hub.publish(\"c/dosing\", n); {body}; hub.publish(\"c/dosed\", n) }} }}"
        );
    }

    fn stock(&mut self) {
        let (unit, first) = if self.has(Edit::Units) { ("L", "2L") } else { ("mL", "2000mL") };
        let (fill, report) = (self.rule("fill"), self.rule("report"));
        line!(self, "state stock: {{ sizes: list<{unit}> }} = {{ sizes: [{first}] }}");
        line!(self, "event refill from hub.topic(\"e/refill\")");
        line!(self, "instinct {fill} {{ on refill; do {{ stock = {{ sizes: [500mL] }} }} }}");
        line!(
            self,
            "instinct {report} {{ on cron(\"*/5 * * * *\"); \
             do hub.publish(\"c/stock\", stock.sizes[0] / 1mL) }}"
        );
    }

    fn plan(&mut self) {
        let (slots, order) = (self.rng.u8(1..3), self.rule("order"));
        line!(self, "event batch from hub.topic(\"e/batch\")");
        line!(self, "state batches: int = 0");
        line!(self, "worker crew {{ slots {slots} }}");
        line!(
            self,
            "plan bake(n: int) {{ \
             task mix by crew each bowl in [1, 2] {{ wait 15s; hub.publish(\"c/mixed\", n * 10 + bowl) }}; \
             task serve by crew after mix {{ hub.publish(\"c/served\", n); wait 5s }} }}"
        );
        line!(
            self,
            "instinct {order} {{ on batch; do {{ batches = batches + 1; bake(batches) }} }}"
        );
    }

    fn model(&mut self) {
        let limits = self.all_limits();
        let (mister, tend) = (self.output("mister", "bool", &limits), self.rule("tend"));
        let budget = self.pick(&["calls(5, per: 1d)", "calls(3, per: 10min)"]);
        line!(self, "model local = openai(\"any\", url: \"http://model\") {{ budget {budget} }}");
        line!(self, "action mist() {{ hold {mister} = true; wait 2min }}");
        line!(
            self,
            "instinct {tend} {{ every 4min; do {{ log(local.ask(\"Mist?\", tools: [mist])) }} }}"
        );
    }
}
