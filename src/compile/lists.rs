//! A list for each id, all in one allocation.

use std::marker::PhantomData;
use std::ops::Index;

use crate::program::Id;

#[derive(Debug)]
pub struct Lists<I, T> {
    ends: Vec<(u32, u32)>,
    items: Vec<T>,
    id: PhantomData<fn(I)>,
}

impl<I: Id, T: PartialEq> Lists<I, T> {
    /// Items keep their order, and one that repeats its neighbour is dropped.
    pub fn new(ids: usize, pairs: impl IntoIterator<Item = (I, T)>) -> Self {
        let mut pairs: Vec<_> = pairs.into_iter().map(|(id, item)| (id.index(), item)).collect();
        pairs.sort_by_key(|pair| pair.0);
        pairs.dedup();
        let mut next = 0;
        let ends = (0..ids).map(|id| {
            let start = next;
            next += pairs[start..].iter().take_while(|pair| pair.0 == id).count();
            (start as u32, next as u32)
        });
        let ends = ends.collect();
        Self { ends, items: pairs.into_iter().map(|pair| pair.1).collect(), id: PhantomData }
    }
}

impl<I: Id, T> Index<I> for Lists<I, T> {
    type Output = [T];

    #[inline(always)]
    fn index(&self, id: I) -> &[T] {
        let (start, end) = self.ends[id.index()];
        &self.items[start as usize..end as usize]
    }
}
