//! Items that wait, and how much room they take.

use std::collections::VecDeque;

use super::frame::Item;

#[derive(Default)]
pub struct Backlog {
    items: VecDeque<(Item, usize)>,
    bytes: usize,
}

/// So many items, or so many bytes.
#[derive(Clone, Copy)]
pub struct Bound(pub usize, pub usize);

impl Backlog {
    pub fn len(&self) -> usize {
        self.items.len()
    }

    pub fn is_past(&self, Bound(items, bytes): Bound) -> bool {
        self.items.len() > items || self.bytes > bytes
    }

    pub fn front(&self) -> Option<&Item> {
        self.items.front().map(|(item, _)| item)
    }

    pub fn push(&mut self, item: Item) {
        let size = item.size();
        self.bytes += size;
        self.items.push_back((item, size));
    }

    pub fn pop(&mut self) -> Option<Item> {
        let (item, size) = self.items.pop_front()?;
        self.bytes -= size;
        Some(item)
    }

    pub fn drain(&mut self) -> impl Iterator<Item = Item> + use<> {
        std::mem::take(self).items.into_iter().map(|(item, _)| item)
    }

    /// The items from `start` on that fit in `bytes`, and at least one if there is one.
    pub fn batch(&self, start: usize, bytes: usize) -> Vec<&Item> {
        let mut total = 0;
        let fits = |(_, size): &&(Item, usize)| {
            total += size;
            total <= bytes || total == *size
        };
        self.items.range(start..).take_while(fits).map(|(item, _)| item).collect()
    }
}
