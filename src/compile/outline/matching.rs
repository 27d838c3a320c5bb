//! Finds what each thing in a program has become after an edit.
//!
//! It goes from the surest evidence to the weakest, and what is paired stays paired.

use std::collections::VecDeque;
use std::hash::Hash;

use rustc_hash::{FxHashMap, FxHashSet};

use super::entry::{Entry, Kind};
use super::keys::Likeness::{Moved, MovedForm, Same, SameForm};

/// The things before an edit, each with the one that it is now.
pub struct Matching<'a> {
    old: Vec<&'a Entry>,
    new: &'a [Entry],
    /// The name that each old one would have, now that its rule is renamed.
    names: Vec<String>,
    indices: FxHashMap<(Kind, &'a str), usize>,
    successors: Vec<Option<usize>>,
    predecessors: Vec<Option<usize>>,
    is_free: Vec<bool>,
}

fn owner(name: &str) -> &str {
    name.split('#').next().unwrap_or_default()
}

/// The file or agent that a name is in, and the rest.
fn split_scope(name: &str) -> (&str, &str) {
    name.rsplit_once('.').unwrap_or(("", name))
}

impl<'a> Matching<'a> {
    pub fn new(old: &'a [Entry], new: &'a [Entry]) -> Self {
        let mut matching = Self::by_expression(old.iter().collect(), new, vec![true; new.len()]);
        matching.pair_moved();
        matching.share_edited_thresholds();
        matching
    }

    /// Pairs by names, expressions, sources and sinks, with those of `new` that are free.
    pub fn by_expression(old: Vec<&'a Entry>, new: &'a [Entry], is_free: Vec<bool>) -> Self {
        let mut matching = Self {
            names: old.iter().map(|it| it.name.to_string()).collect(),
            indices: old.iter().enumerate().map(|(at, it)| ((it.kind, &*it.name), at)).collect(),
            successors: vec![None; old.len()],
            predecessors: vec![None; new.len()],
            old,
            new,
            is_free,
        };
        // A budget is the program's promise about a name, whichever model is behind it.
        matching.pair(&[Kind::Model], |_, name| Some(name.to_owned()), |_, _| true);
        use Kind::{Action, Board, Edge, Limits, Memory, Model, Output, Plan, Rule, Sense, State};
        let declared = [Sense, Output, Limits, State, Rule, Model, Board, Plan];
        matching.pair_alike(&declared);
        for likeness in [SameForm, MovedForm] {
            matching.pair_if_alone(&[Rule], |it, _| it.key(likeness), |_, _| true);
        }
        matching.pair_edited(&declared);
        matching.follow_rules();
        matching.pair_alike(&[Action, Memory, Edge]);
        matching.pair_edited(&[Action, Memory, Edge]);
        matching
    }

    /// The index of the old entry whose saved state a new one takes.
    pub fn predecessor(&self, new: usize) -> Option<usize> {
        self.predecessors[new]
    }

    /// What the thing of this name was, and is now.
    pub fn successor(&self, kind: Kind, name: &str) -> Option<(&'a Entry, &'a Entry)> {
        let old = *self.indices.get(&(kind, name))?;
        Some((self.old[old], &self.new[self.successors[old]?]))
    }

    /// The name that an action has now, unless its runs keep values of other types.
    pub fn action(&self, name: &str) -> Option<&'a str> {
        let (old, new) = self.successor(Kind::Action, name)?;
        (old.locals == new.locals).then_some(&new.name)
    }

    /// Pairs what is the same, or differs only in its numbers.
    fn pair_alike(&mut self, kinds: &[Kind]) {
        let any = |_: &Entry, _: &Entry| true;
        self.pair(kinds, |it, name| Some((name.to_owned(), it.key(Same))), any);
        for likeness in [Same, Moved] {
            self.pair(kinds, |it, name| Some((owner(name).to_owned(), it.key(likeness)?)), any);
        }
        for likeness in [Same, Moved] {
            self.pair(kinds, |it, _| it.key(likeness), any);
        }
        self.pair(kinds, |it, name| Some((name.to_owned(), it.key(SameForm))), any);
        for likeness in [SameForm, MovedForm] {
            self.pair(kinds, |it, name| Some((owner(name).to_owned(), it.key(likeness)?)), any);
        }
    }

    /// Pairs what has kept its name, unless it watches something else now.
    fn pair_edited(&mut self, kinds: &[Kind]) {
        self.pair(kinds, |_, name| Some(name.to_owned()), Entry::shares_a_term);
        // An operator that was edited as another was put before it.
        let word = |name: &str| name.trim_end_matches(|it: char| it.is_ascii_digit()).to_owned();
        self.pair(kinds, |_, name| name.contains('#').then(|| word(name)), Entry::shares_a_term);
    }

    /// Renames the parts of renamed rules. Those of a rule whose name another has taken get none.
    fn follow_rules(&mut self) {
        let rules = self.new.iter().filter(|it| it.kind == Kind::Rule);
        let rules = FxHashSet::from_iter(rules.map(|it| it.name.as_str()));
        for (at, entry) in self.old.iter().enumerate() {
            let Some((rule, part)) = entry.name.split_once('#') else { continue };
            if let Some((_, new)) = self.successor(Kind::Rule, rule) {
                self.names[at] = format!("{}#{part}", new.name);
            } else if self.indices.contains_key(&(Kind::Rule, rule)) && rules.contains(rule) {
                self.names[at] = format!(" {rule}#{part}");
            }
        }
    }

    /// Pairs what has only a name to go by, and has moved to another file or agent.
    fn pair_moved(&mut self) {
        use Kind::{Action, Board, Limits, Output, Plan, Sense, State};
        let kinds = [Sense, Output, Limits, State, Action, Board, Plan];
        // Where each scope has gone, and by how many of its rules, devices and memories those that
        // are found again outnumber those that are not. Without a majority it was removed.
        let (mut targets, mut majorities) = (FxHashMap::default(), FxHashMap::<_, i64>::default());
        for (old, successor) in
            self.old.iter().zip(&self.successors).filter(|it| it.0.keys.is_some())
        {
            let scope = split_scope(&old.name).0;
            *majorities.entry(scope).or_default() += if successor.is_some() { 1 } else { -1 };
            let target = successor.map(|at| split_scope(&self.new[at].name).0);
            targets.extend(target.filter(|target| *target != scope).map(|target| (scope, target)));
        }
        let may_move = |old: &Entry, new: &Entry| {
            let (from, to) = (split_scope(&old.name).0, split_scope(&new.name).0);
            let is_bare = old.keys.is_none() && new.keys.is_none() && !old.name.contains('#');
            is_bare
                && (from.is_empty()
                    || to.is_empty()
                    || majorities.get(from).is_none_or(|it| *it > 0))
        };
        for (name, old) in self.names.iter_mut().zip(&self.old) {
            let (scope, short) = split_scope(&old.name);
            if let Some(target) = targets.get(scope).filter(|_| old.keys.is_none()) {
                *name = format!("{target}.{short}").trim_start_matches('.').into();
            }
        }
        self.pair(&kinds, |_, name| Some(name.to_owned()), may_move);
        self.pair_if_alone(&kinds, |_, name| Some(split_scope(name).1.to_owned()), may_move);
    }

    /// A rule whose threshold was edited keeps its memory, even if another rule has taken up the
    /// expression that it had.
    fn share_edited_thresholds(&mut self) {
        for (at, new) in self.new.iter().enumerate() {
            let rule = owner(&new.name);
            if let Some(&old) = self.indices.get(&(Kind::Memory, &*new.name))
                && new.kind == Kind::Memory
                && self.is_free[at]
                && self.old[old].key(SameForm) == new.key(SameForm)
                && self.successor(Kind::Rule, rule).is_some_and(|(_, now)| now.name == rule)
                && self.successors[old].is_some_and(|it| owner(&self.new[it].name) != rule)
            {
                self.predecessors[at] = Some(old);
            }
        }
    }

    /// Pairs those that have the same key, in order.
    fn pair<K: Hash + Eq>(
        &mut self,
        kinds: &[Kind],
        key: impl Fn(&Entry, &str) -> Option<K>,
        accepts: impl Fn(&Entry, &Entry) -> bool,
    ) {
        for (old, new) in self.groups(kinds, key) {
            let mut new = VecDeque::from(new);
            for old in old {
                let found = new.iter().position(|&it| accepts(self.old[old], &self.new[it]));
                if let Some(new) = found.and_then(|at| new.remove(at)) {
                    self.join(old, new);
                }
            }
        }
    }

    /// Pairs two that have the same key only if no third has.
    fn pair_if_alone<K: Hash + Eq>(
        &mut self,
        kinds: &[Kind],
        key: impl Fn(&Entry, &str) -> Option<K>,
        accepts: impl Fn(&Entry, &Entry) -> bool,
    ) {
        for (old, new) in self.groups(kinds, key) {
            if let (&[old], &[new]) = (&old[..], &new[..])
                && accepts(self.old[old], &self.new[new])
            {
                self.join(old, new);
            }
        }
    }

    /// The old and the new that are not yet paired, by kind and key.
    fn groups<K: Hash + Eq>(
        &self,
        kinds: &[Kind],
        key: impl Fn(&Entry, &str) -> Option<K>,
    ) -> Vec<(Vec<usize>, Vec<usize>)> {
        let key = |it: &Entry, name| {
            Some((*kinds.iter().find(|kind| **kind == it.kind)?, key(it, name)?))
        };
        let mut groups = FxHashMap::<_, (Vec<_>, Vec<_>)>::default();
        for at in (0..self.old.len()).filter(|&at| self.successors[at].is_none()) {
            if let Some(key) = key(self.old[at], &self.names[at]) {
                groups.entry(key).or_default().0.push(at);
            }
        }
        for (at, new) in self.new.iter().enumerate().filter(|(at, _)| self.is_free[*at]) {
            if let Some(group) = key(new, &new.name).and_then(|key| groups.get_mut(&key)) {
                group.1.push(at);
            }
        }
        groups.into_values().collect()
    }

    fn join(&mut self, old: usize, new: usize) {
        (self.successors[old], self.predecessors[new]) = (Some(new), Some(old));
        self.is_free[new] = false;
    }
}
