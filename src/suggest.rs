//! Finds the name that a misspelt one was probably meant to be.

/// The longest name that is compared, in characters. The cost grows with the square of it.
const MAX_LENGTH: usize = 100;
const MAX_EDITS: usize = 4;

/// The candidate that is nearest to what was `written`, if one is near enough.
///
/// Letter case does not count, and one character in three may be wrong. A name that lacks only its
/// agent, as `water` for `bed.water`, counts as a match.
pub fn nearest<'n>(
    written: &str,
    candidates: impl IntoIterator<Item = &'n str>,
) -> Option<&'n str> {
    let length = Some(written.chars().count()).filter(|&length| length <= MAX_LENGTH)?;
    let (lowercase, allowed) = (written.to_lowercase(), (length / 3).min(MAX_EDITS));
    let edits = |name: &str| {
        if name.split('.').any(|part| part == written) {
            return Some(0);
        }
        let is_close = name.chars().count().abs_diff(length) <= allowed;
        let edits = is_close.then(|| strsim::osa_distance(&lowercase, &name.to_lowercase()));
        edits.filter(|&edits| edits <= allowed)
    };
    let scored = candidates.into_iter().filter_map(|name| Some((edits(name)?, name)));
    scored.min().map(|(_, name)| name)
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_near_name_is_offered() {
        let nearest = |written| super::nearest(written, ["pump", "bed.water", "on", "heater"]);
        assert_eq!(nearest("pmup"), Some("pump"));
        assert_eq!(nearest("HEATR"), Some("heater"));
        assert_eq!(nearest("water"), Some("bed.water"));
        assert_eq!(nearest("in"), None);
        assert_eq!(nearest("valve"), None);
    }
}
