//! The names that are visible at a point of the filter.

#[derive(Clone, Copy, PartialEq)]
pub enum Name<'a> {
    Variable(&'a str),
    Parameter(&'a str),
    Label(&'a str),
    Function { name: &'a str, arity: usize, body: usize },
}

/// The names in scope, with the innermost last. Each name but a function's has a binding when the filter runs.
#[derive(Default)]
pub struct Scope<'a>(pub Vec<Name<'a>>);

impl<'a> Scope<'a> {
    /// Returns the innermost name that is `wanted`, and the number of bindings inside it.
    pub fn find(&self, wanted: impl Fn(Name<'a>) -> bool) -> Option<(Name<'a>, usize)> {
        let position = self.0.iter().rposition(|name| wanted(*name))?;
        Some((self.0[position], self.bindings_from(position + 1)))
    }

    pub fn bindings_from(&self, position: usize) -> usize {
        self.0[position..].iter().filter(|name| !matches!(name, Name::Function { .. })).count()
    }
}
