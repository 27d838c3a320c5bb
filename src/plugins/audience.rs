//! The streams that share one port or pin.

use std::cell::RefCell;
use std::rc::Rc;

pub struct Audience<T>(RefCell<Rc<Vec<Rc<T>>>>);

/// A place in an audience, given up when it is dropped.
pub struct Seat<'a, T>(&'a Audience<T>, Rc<T>);

impl<T> Audience<T> {
    pub fn join(&self, member: T) -> Seat<'_, T> {
        let member = Rc::new(member);
        Rc::make_mut(&mut self.0.borrow_mut()).push(member.clone());
        Seat(self, member)
    }

    /// The members as they are now, so that one may join or leave while they are told something.
    pub fn members(&self) -> Rc<Vec<Rc<T>>> {
        self.0.borrow().clone()
    }
}

impl<T> Default for Audience<T> {
    fn default() -> Self {
        Self(RefCell::default())
    }
}

impl<T> Drop for Seat<'_, T> {
    fn drop(&mut self) {
        let Self(audience, member) = self;
        Rc::make_mut(&mut audience.0.borrow_mut()).retain(|other| !Rc::ptr_eq(other, member));
    }
}
