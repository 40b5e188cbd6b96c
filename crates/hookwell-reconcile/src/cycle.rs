//! Noticing a list that never ends.

use crate::{Error, Page, error::quoted, feed::Cursor, list::Leg};

/// Brent's method: one remembered cursor, replaced at doubling distances, meets every cycle.
#[derive(Default)]
pub(crate) struct CycleGuard {
    previous: Option<Cursor>,
    landmark: Option<Cursor>,
    steps: u64,
    empty_in_a_row: u32,
}

impl CycleGuard {
    const MOST_EMPTY_PAGES: u32 = 10_000;

    pub(crate) fn check(&mut self, page: &Page) -> Result<(), Error> {
        let Some(next) = &page.next else { return Ok(()) };
        let repeats = |old: &Cursor| old.text == next.text && old.leg.is_same_as(&next.leg);
        if self.previous.iter().chain(&self.landmark).any(repeats) {
            let cursor = quoted(next.text.as_deref().unwrap_or_default());
            return Err(Error::bad_reply(format!("the list repeats the cursor {cursor}")));
        }
        self.steps += 1;
        self.previous = Some(next.clone());
        if self.steps.is_power_of_two() {
            self.landmark = Some(next.clone());
        }

        let was_empty = page.events.is_empty() && !matches!(next.leg, Leg::Back { .. });
        self.empty_in_a_row = if was_empty { self.empty_in_a_row + 1 } else { 0 };
        if self.empty_in_a_row > Self::MOST_EMPTY_PAGES {
            let most = Self::MOST_EMPTY_PAGES;
            return Err(Error::bad_reply(format!("the list has over {most} empty pages in a row")));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pages_until_refused(cursors: impl Iterator<Item = usize>) -> Option<usize> {
        let mut guard = CycleGuard::default();
        let mut pages = cursors.map(|cursor| Page::new([]).with_next(cursor.to_string()));
        pages.position(|page| guard.check(&page).is_err())
    }

    #[test]
    fn every_cycle_is_met_within_three_times_its_reach() {
        for (tail, length) in (0..40).flat_map(|tail| (1..40).map(move |length| (tail, length))) {
            let cursors = (0..tail).chain((tail..tail + length).cycle());
            let refused = pages_until_refused(cursors).unwrap();
            assert!((tail + length..=3 * (tail + length)).contains(&refused), "{tail} {length}");
        }
    }

    #[test]
    fn fresh_cursors_with_no_events_end_too() {
        assert_eq!(pages_until_refused(0..), Some(10_000));
    }
}
