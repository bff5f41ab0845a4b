//! The variables and filter arguments that are in scope while an expression runs.

use std::rc::Rc;

use crate::syntax::Expr;
use crate::value::Value;

/// A linked list of bindings, whose head is the innermost.
#[derive(Clone, Default)]
pub struct Bindings<'a>(Option<Rc<Link<'a>>>);

#[derive(Clone)]
pub enum Binding<'a> {
    Value(Value),
    Filter(&'a Expr, Bindings<'a>),
}

struct Link<'a> {
    binding: Binding<'a>,
    outer: Bindings<'a>,
}

impl<'a> Bindings<'a> {
    pub fn with(self, binding: Binding<'a>) -> Self {
        Self(Some(Rc::new(Link { binding, outer: self })))
    }

    pub fn with_value(self, value: Value) -> Self {
        self.with(Binding::Value(value))
    }

    pub fn outer(&self, depth: usize) -> &Self {
        (0..depth).fold(self, |bindings, _| &bindings.innermost().outer)
    }

    pub fn get(&self, depth: usize) -> &Binding<'a> {
        &self.outer(depth).innermost().binding
    }

    fn innermost(&self) -> &Link<'a> {
        self.0.as_ref().expect("the parser counted the bindings")
    }
}

/// Each round of a loop such as `def f($n): f($n - 1)` holds the bindings of the round before. Dropping
/// that chain by recursion would overflow the stack.
impl Drop for Link<'_> {
    fn drop(&mut self) {
        let mut pending = Vec::new();
        let mut next = self.detach(&mut pending);
        while let Some(link) = next.or_else(|| pending.pop()) {
            next = Rc::into_inner(link).and_then(|mut link| link.detach(&mut pending));
        }
    }
}

impl Link<'_> {
    /// Returns the outer link, and adds a filter's link to `pending` if nothing else holds it.
    fn detach(&mut self, pending: &mut Vec<Rc<Self>>) -> Option<Rc<Self>> {
        if let Binding::Filter(_, captured) = &mut self.binding {
            pending.extend(captured.0.take().filter(|link| Rc::strong_count(link) == 1));
        }
        self.outer.0.take()
    }
}
