//! Parses what follows `as`.

use super::lexer::Token;
use super::parser::Parser;
use super::scope::Name;
use super::{Destructuring, Expr, Pattern, Result};

/// A pattern as it is written.
enum Shape<'a> {
    Variable(&'a str),
    /// The keys to look up, in the order in which jq does, each with the shapes that its value is given.
    Container(Vec<(Expr, Vec<Shape<'a>>)>),
}

impl<'a> Parser<'a> {
    /// Parses a pattern, and returns it with its variables in the order in which they are bound.
    pub fn pattern(&mut self) -> Result<(Pattern, Vec<Name<'a>>)> {
        let mut shapes = vec![self.shape()?];
        while self.eat("?//") {
            shapes.push(self.shape()?);
        }
        if let [Shape::Variable(name)] = shapes[..] {
            return Ok((Pattern::Variable, vec![Name::Variable(name)]));
        }
        let (mut alternatives, mut names) = (Vec::new(), Vec::new());
        let count = shapes.len();
        for shape in shapes {
            let mut alternative = Destructuring { steps: Vec::new(), variables: vec![None; names.len()] };
            flatten(shape, 0, &mut alternative, &mut names, alternatives.len() + 1 < count);
            alternatives.push(alternative);
        }
        for alternative in &mut alternatives {
            alternative.variables.resize(names.len(), None);
        }
        Ok((Pattern::Destructure(alternatives), names))
    }

    fn shape(&mut self) -> Result<Shape<'a>> {
        let mut parts = Vec::new();
        if self.eat("[") {
            while parts.is_empty() || self.eat(",") {
                parts.push((Expr::literal(parts.len()), vec![self.shape()?]));
            }
            parts.reverse();
            self.expect("]")?;
        } else if self.eat("{") {
            while parts.is_empty() || self.eat(",") {
                let mut shapes = match self.peek() {
                    Token::Variable(name) => vec![Shape::Variable(name)],
                    _ => Vec::new(),
                };
                let key = self.key()?;
                if shapes.is_empty() || self.peek() == Token::Symbol(":") {
                    self.expect(":")?;
                    shapes.push(self.shape()?);
                }
                parts.push((key, shapes));
            }
            self.expect("}")?;
        } else {
            return Ok(Shape::Variable(self.variable_name()?));
        }
        Ok(Shape::Container(parts))
    }
}

/// Turns a shape into steps. A name that occurs twice keeps its first part, except before a `?//`, where jq rebinds it.
fn flatten<'a>(
    shape: Shape<'a>,
    part: usize,
    destructuring: &mut Destructuring,
    names: &mut Vec<Name<'a>>,
    rebinds: bool,
) {
    match shape {
        Shape::Variable(name) => match names.iter().position(|known| *known == Name::Variable(name)) {
            Some(position) if rebinds => destructuring.variables[position] = Some(part),
            Some(position) => _ = destructuring.variables[position].get_or_insert(part),
            None => {
                names.push(Name::Variable(name));
                destructuring.variables.push(Some(part));
            }
        },
        Shape::Container(parts) => {
            for (key, shapes) in parts {
                destructuring.steps.push((part, key));
                let found = destructuring.steps.len();
                for shape in shapes {
                    flatten(shape, found, destructuring, names, rebinds);
                }
            }
        }
    }
}
