//! The streams that share one port or pin.

use std::cell::RefCell;
use std::rc::Rc;

/// A list of listeners, which may change while they are being called.
pub struct Listeners<T>(RefCell<Rc<Vec<Rc<T>>>>);

/// A listener's place in the list. Dropping it removes the listener.
pub struct Registration<'a, T>(&'a Listeners<T>, Rc<T>);

impl<T> Listeners<T> {
    pub fn add(&self, listener: T) -> Registration<'_, T> {
        let listener = Rc::new(listener);
        Rc::make_mut(&mut self.0.borrow_mut()).push(listener.clone());
        Registration(self, listener)
    }

    /// The listeners as they are now.
    pub fn snapshot(&self) -> Rc<Vec<Rc<T>>> {
        self.0.borrow().clone()
    }
}

impl<T> Default for Listeners<T> {
    fn default() -> Self {
        Self(RefCell::default())
    }
}

impl<T> Drop for Registration<'_, T> {
    fn drop(&mut self) {
        let Self(all, listener) = self;
        Rc::make_mut(&mut all.0.borrow_mut()).retain(|other| !Rc::ptr_eq(other, listener));
    }
}
