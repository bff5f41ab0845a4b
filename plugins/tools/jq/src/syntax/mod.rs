//! A filter as a tree. Names are resolved while parsing, so the tree holds positions instead of names.

mod lexer;
mod parser;
mod patterns;
mod scope;
mod terms;

pub use parser::parse;

use crate::builtins::Native;
use crate::operators::Operator;
use crate::value::Value;

pub struct Program {
    pub main: Expr,
    /// The bodies of the filter's own functions, and of the library's that it uses.
    pub functions: Vec<Expr>,
}

pub struct SyntaxError {
    pub message: String,
    /// A byte offset in the filter.
    pub offset: usize,
}

type Result<T> = std::result::Result<T, SyntaxError>;

/// An expression. A `depth` counts the bindings between the expression and the binding that it refers to.
pub enum Expr {
    Identity,
    Literal(Value),
    /// `env` or `$ENV`.
    Environment,
    /// A variable, or a filter that an enclosing function was given.
    Binding {
        depth: usize,
    },
    /// A function call. Its `depth` leads to the bindings that were in scope where the function was defined.
    Call {
        function: usize,
        depth: usize,
        arguments: Vec<Expr>,
    },
    Native(Native, Vec<Expr>),
    Index {
        target: Box<Expr>,
        key: Box<Expr>,
        optional: bool,
    },
    Iterate {
        optional: bool,
    },
    Pipe(Box<Expr>, Box<Expr>),
    /// `a, b, c`. The last branch is kept separately, since it runs as a tail call.
    Comma(Vec<Expr>, Box<Expr>),
    Array(Box<Expr>),
    /// An object's keys and values. An entry without a value takes the input's member of that key.
    Object(Vec<(Expr, Option<Expr>)>),
    Binary(Operator, Box<Expr>, Box<Expr>),
    /// `//`.
    Alternative(Box<Expr>, Box<Expr>),
    If {
        condition: Box<Expr>,
        then: Box<Expr>,
        otherwise: Box<Expr>,
    },
    Try {
        body: Box<Expr>,
        handler: Option<Box<Expr>>,
    },
    /// `=` if there is no operator, or else `+=` and its like.
    Assign {
        paths: Box<Expr>,
        operator: Option<Operator>,
        value: Box<Expr>,
    },
    /// `|=`.
    Update {
        paths: Box<Expr>,
        update: Box<Expr>,
    },
    Bind {
        source: Box<Expr>,
        pattern: Pattern,
        body: Box<Expr>,
    },
    Reduce(Box<Fold>),
    Foreach(Box<Fold>, Box<Expr>),
    /// `label`, which binds a variable to a unique value that `break` raises as an error.
    Label(Box<Expr>),
}

pub struct Fold {
    pub source: Expr,
    pub pattern: Pattern,
    pub initial: Expr,
    pub update: Expr,
}

pub enum Pattern {
    Variable,
    /// The alternatives of `?//`, or a single one. Each binds all the variables, some of them to null.
    Destructure(Vec<Destructuring>),
}

/// Takes a value apart. Part 0 is the whole value, and each step adds a part.
pub struct Destructuring {
    /// For each step, the part to index and the key.
    pub steps: Vec<(usize, Expr)>,
    /// The part that each variable gets.
    pub variables: Vec<Option<usize>>,
}

impl Expr {
    fn literal(value: impl Into<Value>) -> Self {
        Self::Literal(value.into())
    }

    fn pipe(self, next: Self) -> Self {
        match self {
            Self::Identity => next,
            _ => Self::Pipe(self.into(), next.into()),
        }
    }

    fn branch(self, then: Self, otherwise: Self) -> Self {
        Self::If { condition: self.into(), then: then.into(), otherwise: otherwise.into() }
    }
}
