//! Reads the inside of one tag: values, filters, conditions and the header of a loop.

use toolcell_sdk::{Value, json};

use super::tokens::Tokens;
use super::{Comparison, Condition, Connective, FilterChain, Kind, Loop, MAX_DEPTH, Offset, Operand, Test};
use crate::filters::Filter;

/// The comparison operators. Each is listed before any other that is a prefix of it.
const COMPARISONS: [(&str, Comparison); 8] = [
    ("==", Comparison::Equal),
    ("!=", Comparison::Unequal),
    ("<>", Comparison::Unequal),
    ("<=", Comparison::AtMost),
    (">=", Comparison::AtLeast),
    ("<", Comparison::Less),
    (">", Comparison::Greater),
    ("contains", Comparison::Contains),
];

pub struct Markup<'a> {
    tokens: Tokens<'a>,
}

impl<'a> Markup<'a> {
    /// Reads all of `markup` with `read`.
    pub fn read<T>(markup: &'a str, read: impl FnOnce(&mut Self) -> Result<T, String>) -> Result<T, String> {
        let mut markup = Self { tokens: Tokens::new(markup) };
        let result = read(&mut markup)?;
        if markup.tokens.is_at_end() { Ok(result) } else { Err(markup.tokens.expected("the end of the tag")) }
    }

    /// The name of a variable that the template sets.
    pub fn binding(&mut self) -> Result<String, String> {
        Ok(self.tokens.name("a variable's name")?.to_owned())
    }

    pub fn assignment(&mut self) -> Result<(String, FilterChain), String> {
        let name = self.binding()?;
        self.tokens.expect("=")?;
        Ok((name, self.chain()?))
    }

    /// Parses an output. A bare range is refused, since it is a list here and would not print as Liquid's `1..3`.
    pub fn output(&mut self) -> Result<FilterChain, String> {
        match self.chain()? {
            FilterChain { input: Operand::Range(_), filters } if filters.is_empty() => {
                Err("a range cannot be written as it is; add the filter join".to_owned())
            }
            chain => Ok(chain),
        }
    }

    pub fn chain(&mut self) -> Result<FilterChain, String> {
        let input = self.operand()?;
        let mut filters = Vec::new();
        while self.tokens.eat("|") {
            let name = self.tokens.word("a filter's name")?;
            let mut arguments = Vec::new();
            while self.tokens.eat(if arguments.is_empty() { ":" } else { "," }) {
                // `allow_false`, the second argument of `default`, is Liquid's only named argument.
                if name == "default" && arguments.len() == 1 {
                    self.tokens.expect("allow_false")?;
                    self.tokens.expect(":")?;
                }
                arguments.push(self.operand()?);
            }
            filters.push((Filter::find(name, arguments.len())?, arguments));
        }
        Ok(FilterChain { input, filters })
    }

    pub fn condition(&mut self) -> Result<Condition, String> {
        let mut tests = Vec::new();
        loop {
            let left = self.operand()?;
            let test = match COMPARISONS.iter().find(|it| self.tokens.eat(it.0)) {
                Some(&(_, comparison)) => Test::Compare(left, comparison, self.operand()?),
                None => Test::Truthy(left),
            };
            let connective = [("and", Connective::And), ("or", Connective::Or)]
                .into_iter()
                .find(|it| self.tokens.eat(it.0));
            tests.push((test, connective.map_or(Connective::Or, |it| it.1)));
            if connective.is_none() {
                return Ok(Condition { tests, is_negated: false });
            }
        }
    }

    /// The values of a `when`.
    pub fn alternatives(&mut self) -> Result<Vec<Operand>, String> {
        let mut values = vec![self.operand()?];
        while self.tokens.eat(",") || self.tokens.eat("or") {
            values.push(self.operand()?);
        }
        Ok(values)
    }

    /// A cycle that names no group shares one with those that have the same values.
    pub fn cycle(&mut self) -> Result<Kind, String> {
        let mut group = Operand::Literal(json!([self.tokens.rest().replace(char::is_whitespace, "")]));
        let mut values = vec![self.operand()?];
        if self.tokens.eat(":") {
            group = std::mem::replace(&mut values[0], self.operand()?);
        }
        while self.tokens.eat(",") {
            values.push(self.operand()?);
        }
        Ok(Kind::Cycle { group, values })
    }

    pub fn loop_header(&mut self) -> Result<Loop, String> {
        let name = self.binding()?;
        self.tokens.expect("in")?;
        let written = self.tokens.rest();
        let over = self.operand()?;
        let label = format!("{name}-{}", written[..written.len() - self.tokens.rest().len()].trim_end());
        let mut header = Loop { name, label, over, offset: None, limit: None, is_reversed: false };
        loop {
            self.tokens.eat(",");
            if self.tokens.eat("reversed") {
                header.is_reversed = true;
            } else if self.tokens.eat("limit") {
                self.tokens.expect(":")?;
                header.limit = Some(self.operand()?);
            } else if self.tokens.eat("offset") {
                self.tokens.expect(":")?;
                let continues = self.tokens.eat("continue");
                header.offset = Some(if continues { Offset::Continue } else { Offset::At(self.operand()?) });
            } else {
                return Ok(header);
            }
        }
    }

    fn operand(&mut self) -> Result<Operand, String> {
        self.operand_at(0)
    }

    fn operand_at(&mut self, depth: usize) -> Result<Operand, String> {
        if depth > MAX_DEPTH {
            return Err(format!("brackets nest more than {MAX_DEPTH} deep; use assign"));
        }
        if let Some(literal) = self.tokens.literal()? {
            return Ok(Operand::Literal(literal));
        }
        if self.tokens.eat("(") {
            let first = self.operand_at(depth + 1)?;
            self.tokens.expect("..")?;
            let last = self.operand_at(depth + 1)?;
            self.tokens.expect(")")?;
            return Ok(Operand::Range(Box::new([first, last])));
        }
        let name = if self.tokens.eat("[") {
            self.quoted_name()?
        } else {
            match self.tokens.name("a value")? {
                "nil" | "null" => return Ok(Operand::Literal(Value::Null)),
                "true" => return Ok(Operand::Literal(true.into())),
                "false" => return Ok(Operand::Literal(false.into())),
                "empty" => return Ok(Operand::Empty),
                "blank" => return Ok(Operand::Blank),
                name => name.to_owned(),
            }
        };
        let mut keys = Vec::new();
        loop {
            if self.tokens.eat_dot() {
                keys.push(Operand::Literal(self.tokens.word("a key")?.into()));
            } else if self.tokens.eat("[") {
                keys.push(self.operand_at(depth + 1)?);
                self.tokens.expect("]")?;
            } else {
                break;
            }
        }
        Ok(Operand::Variable(name, keys))
    }

    /// Parses the rest of `['a name']`. A computed name is refused, since it would hide which variables are read.
    fn quoted_name(&mut self) -> Result<String, String> {
        let Some(Value::String(name)) = self.tokens.literal()? else {
            return Err(self.tokens.expected("a variable's name in quotes"));
        };
        self.tokens.expect("]")?;
        Ok(name)
    }
}
