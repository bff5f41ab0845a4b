//! jq's builtins. Each module has a table of those in Rust, and `library.jq` has the rest.

mod collections;
mod control;
mod dates;
mod formats;
mod math;
mod process;
mod regex;
mod strings;

pub use formats::format;
pub use process::{environment, environment_variable};

use crate::error::Result;
use crate::eval::{Bindings, Evaluator, Item, Last, Sink};
use crate::syntax::Expr;
use crate::value::Value;

const LIBRARY: &str = include_str!("library.jq");
const TABLES: [Table; 8] = [
    control::BUILTINS,
    collections::BUILTINS,
    strings::BUILTINS,
    formats::BUILTINS,
    regex::BUILTINS,
    math::BUILTINS,
    dates::BUILTINS,
    process::BUILTINS,
];

type Table = &'static [(&'static str, Native)];

/// A builtin written in Rust. `Zero`, `One` and `Two` take the input and the values of that many arguments.
#[derive(Clone, Copy)]
pub enum Native {
    Zero(fn(Value) -> Result<Value>),
    One(fn(Value, Value) -> Result<Value>),
    Two(fn(Value, Value, Value) -> Result<Value>),
    /// A builtin that takes this many filters as arguments, and has any number of outputs.
    Generator(usize, fn(Call, Item, Sink) -> Last),
}

/// The arguments of a [`Native::Generator`], which its methods run by their position.
#[derive(Clone, Copy)]
pub struct Call<'c, 'a> {
    pub evaluator: &'c Evaluator<'a>,
    pub arguments: &'a [Expr],
    pub bindings: &'c Bindings<'a>,
}

impl Native {
    fn arity(self) -> usize {
        match self {
            Self::Zero(_) => 0,
            Self::One(_) => 1,
            Self::Two(_) => 2,
            Self::Generator(arity, _) => arity,
        }
    }
}

impl Call<'_, '_> {
    fn eval(self, argument: usize, input: Item, sink: Sink) -> Last {
        self.evaluator.eval(&self.arguments[argument], self.bindings.clone(), input, sink)
    }

    fn send(self, argument: usize, input: Item, sink: Sink) -> Result<()> {
        self.evaluator.send(&self.arguments[argument], self.bindings, input, sink)
    }

    fn collect(self, argument: usize, input: Value) -> Result<Vec<Value>> {
        self.evaluator.collect(&self.arguments[argument], self.bindings, input.into())
    }

    fn find(self, argument: usize, input: Item, check: &mut dyn FnMut(Item) -> Last) -> Last {
        self.evaluator.find(&self.arguments[argument], self.bindings, input, check)
    }

    /// Calls `next` with each value of the argument and with the input, like `argument as $value | next`.
    fn bind(
        self,
        argument: usize,
        input: Item,
        sink: Sink,
        next: &dyn Fn(Value, Item, Sink) -> Last,
    ) -> Last {
        let inputs = (input.untracked(), input);
        self.evaluator.then(&self.arguments[argument], self.bindings, inputs, sink, |item, input, sink| {
            next(item.value, input, sink)
        })
    }
}

fn natives() -> impl Iterator<Item = &'static (&'static str, Native)> {
    TABLES.into_iter().flatten()
}

pub fn native(name: &str, arity: usize) -> Option<Native> {
    natives().find(|(known, native)| *known == name && native.arity() == arity).map(|(_, native)| *native)
}

/// Returns the name and arity of each function in `library.jq`, and its text after `def`.
fn definitions() -> impl Iterator<Item = (&'static str, usize, &'static str)> {
    let mut starts = memchr::memmem::find_iter(LIBRARY.as_bytes(), "\ndef ").peekable();
    std::iter::from_fn(move || {
        let text = &LIBRARY[starts.next()? + "\ndef ".len()..starts.peek().map_or(LIBRARY.len(), |end| *end)];
        let signature = &text.as_bytes()[..text.bytes().position(|byte| byte == b':')?];
        let name = signature.iter().position(|byte| *byte == b'(').unwrap_or(signature.len());
        let arity = signature[name..].iter().filter(|byte| matches!(byte, b'(' | b';')).count();
        Some((&text[..name], arity, text))
    })
}

pub fn definition(name: &str, arity: usize) -> Option<&'static str> {
    definitions().find(|known| (known.0, known.1) == (name, arity)).map(|(.., text)| text)
}

/// The output of `builtins`. Helpers, whose names start with an underscore, are left out.
fn signatures() -> Value {
    let natives = natives().map(|(name, native)| (*name, native.arity()));
    let all = natives.chain(definitions().map(|(name, arity, _)| (name, arity))).chain([("env", 0)]);
    all.filter(|(name, _)| !name.starts_with('_')).map(|(name, arity)| format!("{name}/{arity}")).collect()
}
