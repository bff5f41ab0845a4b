//! A template as a tree, and how it is read: `scan` finds the tags, `markup` reads the inside of one, and
//! `blocks` nests them. `blank` drops the white space of blocks that write nothing else.

mod blank;
mod blocks;
mod markup;
mod scan;
mod tokens;

use toolcell_sdk::Value;

pub use self::blocks::parse;
use crate::filters::Filter;

const MAX_SOURCE_BYTES: usize = 64 << 10;
/// How deeply blocks may nest, and brackets too.
const MAX_DEPTH: usize = 32;

pub struct Node {
    /// The node's byte offset in the source.
    pub at: usize,
    pub kind: Kind,
}

pub enum Kind {
    Text(String),
    /// The inside of a `raw`, which is written even if it is blank.
    Raw(String),
    Output(FilterChain),
    Assign(String, FilterChain),
    Capture(String, Vec<Node>),
    /// `increment` or `decrement`.
    Count {
        name: String,
        by: i64,
    },
    /// Writes the next of its values. Cycles with the same group share their position.
    Cycle {
        group: Operand,
        values: Vec<Operand>,
    },
    /// `if` and `unless`: the first branch that holds is taken, or else the last part.
    If(Vec<(Condition, Vec<Node>)>, Vec<Node>),
    /// `case`: a branch runs once for each of its values that equals the subject. A branch without values is `else`.
    Case(FilterChain, Vec<(Vec<Operand>, Vec<Node>)>),
    For {
        header: Box<Loop>,
        body: Vec<Node>,
        otherwise: Vec<Node>,
    },
    Break,
    Continue,
}

pub enum Operand {
    Literal(Value),
    /// A variable's name, and the keys below it.
    Variable(String, Vec<Operand>),
    /// A range that includes both of its ends.
    Range(Box<[Operand; 2]>),
    Empty,
    Blank,
}

pub struct FilterChain {
    pub input: Operand,
    pub filters: Vec<(&'static Filter, Vec<Operand>)>,
}

pub struct Condition {
    /// Each test with the `and` or `or` that joins it to all the rest: in Liquid, they group from the right.
    pub tests: Vec<(Test, Connective)>,
    pub is_negated: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Connective {
    And,
    Or,
}

pub enum Test {
    Truthy(Operand),
    Compare(Operand, Comparison, Operand),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Comparison {
    Equal,
    Unequal,
    Less,
    AtMost,
    Greater,
    AtLeast,
    Contains,
}

pub struct Loop {
    pub name: String,
    /// The loop's label, such as `tag-product.tags`. `offset: continue` resumes the last loop with the same label.
    pub label: String,
    pub over: Operand,
    pub offset: Option<Offset>,
    pub limit: Option<Operand>,
    pub is_reversed: bool,
}

pub enum Offset {
    At(Operand),
    Continue,
}
