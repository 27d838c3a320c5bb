//! One seed's program and story: how it is made, run, shrunk and shown.

#[path = "program.rs"]
mod program;
#[path = "promises.rs"]
mod promises;
#[path = "story.rs"]
mod story;

use std::fmt::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;
use hill::sim::world::{
    History, Observation, Site, Step, Story, Violation, judge, play, shrink, tell,
};
use hill::{NoFiles, Program};

use program::Design;

pub struct Case {
    design: Design,
    pub site: Site,
    pub story: Story,
}

impl Case {
    pub fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let design = Design::new(&mut rng);
        let site = Site::with_brokers(programs(&design));
        Self { story: story::story(&site, &mut rng), design, site }
    }

    pub fn programs(&self) -> Vec<Program> {
        programs(&self.design)
    }

    pub fn run(&self) -> Result<(), Violation> {
        run(&self.site, &self.story)
    }

    /// Takes away all steps, features and edits that this kind of violation does not need.
    pub fn shrink(&mut self, promise: &str) {
        let fails =
            |site: &Site, story: &Story| run(site, story).is_err_and(|it| it.promise == promise);
        loop {
            self.story = shrink(self.story.clone(), |story| fails(&self.site, story));
            let mut simpler =
                simpler(&self.design).map(|it| (Site::with_brokers(programs(&it)), it));
            let Some(found) = simpler.find(|(site, _)| fails(site, &self.story)) else { return };
            drop(simpler);
            (self.site, self.design) = found;
        }
    }

    /// The program, how each version differs from it, and all that happened up to a violation.
    pub fn show(&self, violation: &Violation) -> String {
        let first = self.design.text(&self.design.versions[0]);
        let mut text = first.clone();
        let is_used = |number| {
            self.story
                .steps
                .iter()
                .any(|it| matches!(it.1, Step::Edit { version, .. } if version == number))
        };
        for (number, version) in
            self.design.versions.iter().enumerate().skip(1).filter(|it| is_used(it.0))
        {
            let edited = self.design.text(version);
            writeln!(text, "\nVersion {number}:").unwrap();
            for (sign, these, others) in [('-', &first, &edited), ('+', &edited, &first)] {
                let changed =
                    these.lines().filter(|line| others.lines().all(|other| other != *line));
                changed.for_each(|line| writeln!(text, "{sign} {line}").unwrap());
            }
        }
        let lines = match violation.promise {
            "panic" => {
                self.story.steps.iter().map(|(at, step)| format!("{at} ms: {step}")).collect()
            }
            _ => tell(&self.site, &self.story, violation.at),
        };
        format!("{text}\n{}\n{}\n", lines.join("\n"), violation.message)
    }
}

/// Shrinks the violation of a seed, and says how to see it again.
pub fn report(seed: u64, violation: &Violation) -> String {
    let mut case = Case::new(seed);
    case.shrink(violation.promise);
    let shown = case.show(&case.run().expect_err("a story fails in the same way each time"));
    format!("Seed {seed} breaks a promise ({}). Shrunk, it is:\n\n{shown}", violation.promise)
}

fn programs(design: &Design) -> Vec<Program> {
    let check = |version| {
        let text = design.text(version);
        let checked = hill::check("site.hill", &text, &NoFiles);
        assert!(!checked.has_errors(), "{text}\n{:?}", hill::compile("site.hill", &text).err());
        checked.program
    };
    design.versions.iter().map(check).collect()
}

fn run(site: &Site, story: &Story) -> Result<(), Violation> {
    let broken = |at, promise, message: &str| Violation { at, promise, message: message.into() };
    let history: History = catch_unwind(AssertUnwindSafe(|| play(site, story)))
        .map_err(|_| broken(story.length, "panic", "hill panicked"))?;
    if let Some((at, Observation::CutShort)) = history.last() {
        return Err(broken(*at, "busy", "hill never comes to rest"));
    }
    let verdicts = [judge(site, &history), promises::check(site, &history)];
    verdicts.into_iter().filter_map(Result::err).min_by_key(|it| it.at).map_or(Ok(()), Err)
}

/// Designs with one feature or one edit less.
fn simpler(design: &Design) -> impl Iterator<Item = Design> {
    let with = |edit: &dyn Fn(&mut Design)| {
        let mut simpler = design.clone();
        edit(&mut simpler);
        simpler
    };
    let mut all =
        Vec::from_iter((0..design.features.len()).map(|at| with(&|it| _ = it.features.remove(at))));
    for (number, version) in design.versions.iter().enumerate() {
        all.extend(
            (0..version.edits.len()).map(|at| with(&|it| _ = it.versions[number].edits.remove(at))),
        );
        all.extend(version.cut.map(|_| with(&|it| it.versions[number].cut = None)));
    }
    all.into_iter()
}
