//! The assignment operators.

use super::{Bindings, Evaluator, Item, Last, Sink};
use crate::error::Result;
use crate::operators::Operator;
use crate::path;
use crate::syntax::Expr;
use crate::value::Value;

impl<'a> Evaluator<'a> {
    /// All paths are found before the first change, so that nothing holds the value while it is changed.
    fn paths(&self, expr: &'a Expr, bindings: &Bindings<'a>, root: &Value) -> Result<Vec<Vec<Value>>> {
        let mut paths = Vec::new();
        self.send(expr, bindings, Item::root(root.clone()), &mut |item| {
            item.path().map(|path| paths.push(path))
        })?;
        Ok(paths)
    }

    #[inline(never)]
    pub(super) fn assign(
        &self,
        paths: &'a Expr,
        operator: Option<Operator>,
        value: &'a Expr,
        bindings: &Bindings<'a>,
        input: Item,
        sink: Sink,
    ) -> Last {
        self.then(value, bindings, (input.untracked(), input), sink, |operand, mut root, _| {
            for path in self.paths(paths, bindings, &root.value)? {
                let value = match operator {
                    Some(operator) => operator(path::take(&mut root.value, &path)?, operand.value.clone())?,
                    None => operand.value.clone(),
                };
                path::set(&mut root.value, &path, value)?;
            }
            Ok(Some(root))
        })
    }

    /// Runs `|=`. Each path gets the first output of `update`. Paths for which it has none are deleted at the end.
    #[inline(never)]
    pub(super) fn update(
        &self,
        paths: &'a Expr,
        update: &'a Expr,
        bindings: &Bindings<'a>,
        input: Item,
    ) -> Last {
        let Item { value: mut root, location } = input;
        let mut to_delete = Vec::new();
        let mut paths = self.paths(paths, bindings, &root)?.into_iter();
        while let Some(path) = paths.next() {
            // A value that is to be deleted must stay readable while other paths follow.
            let old = if paths.len() == 0 { path::take(&mut root, &path)? } else { path::get(&root, &path)? };
            match self.first(update, bindings, old.into())? {
                Some(new) => path::set(&mut root, &path, new.value)?,
                None => to_delete.push(path.into()),
            }
        }
        Ok(Some(Item { value: path::delete(root, to_delete)?, location }))
    }
}
