//! Topics and the filters that match them.

use crate::plugins::Error;

pub fn check_topic(topic: &str) -> Result<(), Error> {
    if rumqttc::has_wildcards(topic) {
        return Err(Error::new(format!("cannot publish to `{topic}`: `+` and `#` are wildcards")));
    }
    check(topic)
}

/// Checks a filter. A broker answers a bad one by hanging up, which would take the whole link down.
pub fn check(filter: &str) -> Result<(), Error> {
    let is_noncharacter = |c| matches!(c as u32, 0xfdd0..=0xfdef) || c as u32 & 0xfffe == 0xfffe;
    if filter.is_empty() || filter.len() > usize::from(u16::MAX) {
        Err(Error::new("a topic must be 1 to 65,535 bytes long"))
    } else if filter.split('/').count() > 200 {
        Err(Error::new("a topic may have at most 200 levels"))
    } else if filter.contains(|c: char| c.is_control() || is_noncharacter(c)) {
        Err(Error::new(format!("the topic {filter:?} holds a control character")))
    } else if filter.starts_with("$share/") {
        Err(Error::new("shared subscriptions (`$share/`) are not supported"))
    } else if !rumqttc::valid_filter(filter) {
        Err(Error::new(format!("in `{filter}`, `+` must be a whole level, and `#` the last one")))
    } else {
        Ok(())
    }
}

/// Whether some topic matches both filters. A topic is a filter too, so this is also matching.
/// (rumqttc's `matches` panics on a topic that starts with a letter outside ASCII.)
pub fn overlap(a: &str, b: &str) -> bool {
    if a.starts_with('$') != b.starts_with('$') {
        return false;
    }
    let (mut a, mut b) = (a.split('/'), b.split('/'));
    loop {
        match (a.next(), b.next()) {
            (Some("#"), _) | (_, Some("#")) | (None, None) => return true,
            (Some(a), Some(b)) if a == b || a == "+" || b == "+" => {}
            _ => return false,
        }
    }
}

/// For each filter, one that covers it, such that no two different ones overlap. Brokers differ on
/// whether they send a message once or once for each matching filter, and an event must not double.
pub fn cover(filters: &[&str]) -> Vec<String> {
    let mut wide = Vec::<String>::new();
    for filter in filters.iter().filter(|filter| rumqttc::has_wildcards(filter)) {
        let mut filter = filter.to_string();
        while let Some(index) = wide.iter().position(|other| overlap(&filter, other)) {
            filter = union(&filter, &wide.swap_remove(index));
        }
        wide.push(filter);
    }
    let covering = |filter| wide.iter().find(|other| overlap(filter, other)).cloned();
    filters.iter().map(|filter| covering(filter).unwrap_or_else(|| filter.to_string())).collect()
}

/// The narrowest filter that covers two that overlap.
fn union(a: &str, b: &str) -> String {
    let (mut a, mut b) = (a.split('/'), b.split('/'));
    let mut levels = Vec::new();
    while levels.last() != Some(&"#") {
        levels.push(match (a.next(), b.next()) {
            (None, None) => break,
            (Some(a), Some(b)) if a == b => a,
            (Some(a), Some(b)) if a != "#" && b != "#" => "+",
            _ => "#",
        });
    }
    levels.join("/")
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::{cover, overlap};

    #[test]
    fn wildcards_match_as_the_standard_says() {
        for (topic, filter) in [("a", "a/#"), ("é/b", "+/b"), ("a/", "a/+"), ("$SYS/a", "$SYS/#")]
        {
            assert!(overlap(topic, filter), "{topic} {filter}");
        }
        for (topic, filter) in [("a", "a/+"), ("a/b/c", "a/+"), ("$SYS/a", "#"), ("/a", "+")] {
            assert!(!overlap(topic, filter), "{topic} {filter}");
        }
    }

    #[test]
    fn a_wanted_topic_matches_exactly_one_subscription() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut draw = |levels: &[&str]| {
            let drawn = (0..random.usize(1..4)).map(|_| levels[random.usize(..levels.len())]);
            let path = drawn.collect::<Vec<_>>().join("/");
            path.split_inclusive('#').next().unwrap().to_owned()
        };
        for _ in 0..2000 {
            let filters = [(); 4].map(|()| draw(&["a", "b", "c", "a", "b", "c", "+", "+", "#"]));
            let asked = BTreeSet::from_iter(cover(&filters.each_ref().map(String::as_str)));
            let topic = draw(&["a", "b", "c"]);
            if filters.iter().any(|filter| overlap(&topic, filter)) {
                let copies = asked.iter().filter(|filter| overlap(&topic, filter)).count();
                assert_eq!(copies, 1, "{topic} under {filters:?}, asked as {asked:?}");
            }
        }
    }
}
