//! Parses the operands: paths, literals, calls, and the constructs that start with a keyword.

use super::lexer::Token;
use super::parser::{KEYWORDS, Parser};
use super::scope::Name;
use super::{Expr, Fold, Result, SyntaxError};
use crate::builtins::{self, Native};
use crate::error::Stop;
use crate::json;
use crate::number::Number;
use crate::operators::{add, negate};
use crate::value::{Members, Value};

impl<'a> Parser<'a> {
    pub fn term(&mut self) -> Result<Expr> {
        let mut term = match self.peek() {
            Token::Field(_) => Expr::Identity,
            Token::Symbol(".") => {
                self.advance();
                if self.is_at_string() { self.quoted_field(Expr::Identity)? } else { Expr::Identity }
            }
            _ if self.is_at_string() => self.string()?,
            _ => self.primary()?,
        };
        loop {
            term = if let Token::Field(name) = self.peek() {
                self.advance();
                self.index(term, Expr::literal(name))
            } else if self.eat(".") {
                if self.eat("[") { self.brackets(term)? } else { self.quoted_field(term)? }
            } else if self.eat("[") {
                self.brackets(term)?
            } else if self.eat("?") {
                Expr::Try { body: term.into(), handler: None }
            } else {
                return Ok(term);
            };
        }
    }

    fn quoted_field(&mut self, target: Expr) -> Result<Expr> {
        let key = self.string()?;
        Ok(self.index(target, key))
    }

    /// A `?` right after an index covers that step alone, and not the path before it.
    fn index(&mut self, target: Expr, key: Expr) -> Expr {
        let optional = self.eat("?");
        match target {
            Expr::Environment => Expr::Native(Native::One(builtins::environment_variable), vec![key]),
            _ => Expr::Index { target: target.into(), key: key.into(), optional },
        }
    }

    /// Parses what follows the `[` of an iteration, an index or a slice.
    fn brackets(&mut self, target: Expr) -> Result<Expr> {
        if self.eat("]") {
            return Ok(target.pipe(Expr::Iterate { optional: self.eat("?") }));
        }
        let (start, end) = if self.eat(":") {
            (Expr::Literal(Value::Null), self.query_until("]")?)
        } else {
            let start = self.query()?;
            if !self.eat(":") {
                self.expect("]")?;
                return Ok(self.index(target, start));
            }
            (start, if self.eat("]") { Expr::Literal(Value::Null) } else { self.query_until("]")? })
        };
        let bounds = object(vec![(Expr::literal("start"), Some(start)), (Expr::literal("end"), Some(end))]);
        Ok(self.index(target, bounds))
    }

    fn primary(&mut self) -> Result<Expr> {
        let (token, offset) = (self.peek(), self.offset());
        let unexpected = || SyntaxError { message: "expected a filter".into(), offset };
        self.advance();
        Ok(match token {
            Token::Number(digits) => {
                Expr::Literal(Value::Number(Number::parse(digits).ok_or_else(unexpected)?))
            }
            Token::Variable(name) => self.variable(name, offset)?,
            Token::Format(name) if self.peek() == Token::Symbol("\"") => self.interpolated(name)?,
            Token::Format(name) => format(name),
            Token::Symbol("..") => self.call("recurse", Vec::new(), offset)?,
            Token::Symbol("-") => match self.term()? {
                Expr::Literal(Value::Number(number)) => Expr::Literal(Value::Number(number.negate())),
                operand => operand.pipe(Expr::Native(Native::Zero(negate), Vec::new())),
            },
            Token::Symbol("(") => self.query_until(")")?,
            Token::Symbol("[") if self.eat("]") => Expr::literal(Vec::new()),
            Token::Symbol("[") => Expr::Array(self.query_until("]")?.into()),
            Token::Symbol("{") => self.object()?,
            Token::Word("if") => self.conditional()?,
            Token::Word("try") => {
                let body = self.term()?.into();
                Expr::Try { body, handler: if self.eat("catch") { Some(self.term()?.into()) } else { None } }
            }
            Token::Word(keyword @ ("reduce" | "foreach")) => self.fold(keyword == "foreach")?,
            Token::Word("break") => {
                let name = self.variable_name()?;
                let undefined =
                    || SyntaxError { message: format!("the label ${name} is not defined"), offset };
                let (_, depth) = self.scope.find(|label| label == Name::Label(name)).ok_or_else(undefined)?;
                Expr::Binding { depth }
                    .pipe(Expr::Native(Native::Zero(|label| Err(Stop::Error(label))), Vec::new()))
            }
            Token::Word(name) if !KEYWORDS.contains(&name) => {
                let mut arguments = Vec::new();
                while self.eat(if arguments.is_empty() { "(" } else { ";" }) {
                    arguments.push(self.query()?);
                }
                if !arguments.is_empty() {
                    self.expect(")")?;
                }
                match name {
                    "null" if arguments.is_empty() => Expr::Literal(Value::Null),
                    "true" | "false" if arguments.is_empty() => Expr::literal(name == "true"),
                    _ => self.call(name, arguments, offset)?,
                }
            }
            _ => return Err(unexpected()),
        })
    }

    fn variable(&self, name: &'a str, offset: usize) -> Result<Expr> {
        Ok(match (self.scope.find(|variable| variable == Name::Variable(name)), name) {
            (_, "__loc__") => {
                let line = self.source[..offset].split('\n').count();
                Expr::Literal(Value::object([("file", "<top-level>".into()), ("line", line.into())]))
            }
            (Some((_, depth)), _) => Expr::Binding { depth },
            (None, "ENV") => Expr::Environment,
            (None, "ARGS") => Expr::Literal(Value::object([
                ("positional", Vec::new().into()),
                ("named", Value::object([])),
            ])),
            (None, _) => return Err(SyntaxError { message: format!("${name} is not defined"), offset }),
        })
    }

    /// Parses what follows `if` or `elif`.
    fn conditional(&mut self) -> Result<Expr> {
        let condition = self.query_until("then")?;
        let then = self.query()?;
        let otherwise = if self.eat("elif") {
            self.conditional()?
        } else if self.eat("else") {
            self.query_until("end")?
        } else {
            self.expect("end")?;
            Expr::Identity
        };
        Ok(condition.branch(then, otherwise))
    }

    /// Parses what follows `reduce` or `foreach`.
    fn fold(&mut self, is_foreach: bool) -> Result<Expr> {
        let source = self.expression()?;
        self.expect("as")?;
        let (pattern, variables) = self.pattern()?;
        self.expect("(")?;
        let initial = self.query_until(";")?;
        self.with_names(variables, |parser| {
            let fold = Box::new(Fold { source, pattern, initial, update: parser.query()? });
            let extract = if is_foreach && parser.eat(";") { parser.query()? } else { Expr::Identity };
            parser.expect(")")?;
            Ok(if is_foreach { Expr::Foreach(fold, extract.into()) } else { Expr::Reduce(fold) })
        })
    }

    /// Parses what follows `{`.
    fn object(&mut self) -> Result<Expr> {
        let mut entries = Vec::new();
        while !self.eat("}") {
            let (token, offset) = (self.peek(), self.offset());
            let key = self.key()?;
            entries.push(match (token, self.eat(":")) {
                (Token::Variable(name), true) => (self.variable(name, offset)?, Some(self.member()?)),
                (Token::Variable(name), false) => (key, Some(self.variable(name, offset)?)),
                (Token::Symbol("("), false) => return Err(self.expected("`:`")),
                (_, true) => (key, Some(self.member()?)),
                (_, false) => (key, None),
            });
            if !self.eat(",") && self.peek() != Token::Symbol("}") {
                return Err(self.expected("`,` or `}`"));
            }
        }
        Ok(object(entries))
    }

    /// Parses the key of an object or of a pattern. A variable stands for its own name.
    pub fn key(&mut self) -> Result<Expr> {
        let token = self.peek();
        if !matches!(
            token,
            Token::Word(_) | Token::Variable(_) | Token::Symbol("(" | "\"") | Token::Format(_)
        ) {
            return Err(self.expected("a key: a name, a string or a filter in parentheses"));
        }
        self.advance();
        match token {
            Token::Word(name) | Token::Variable(name) => Ok(Expr::literal(name)),
            Token::Format(name) => self.interpolated(name),
            Token::Symbol("(") => self.query_until(")"),
            _ => self.string_parts("text"),
        }
    }

    fn member(&mut self) -> Result<Expr> {
        let value = self.expression()?;
        Ok(if self.eat("|") { value.pipe(self.member()?) } else { value })
    }

    fn is_at_string(&self) -> bool {
        self.peek() == Token::Symbol("\"")
    }

    fn string(&mut self) -> Result<Expr> {
        self.interpolated("text")
    }

    fn interpolated(&mut self, format_name: &str) -> Result<Expr> {
        self.expect("\"")?;
        self.string_parts(format_name)
    }

    /// Parses what follows the opening quote.
    fn string_parts(&mut self, format_name: &str) -> Result<Expr> {
        let mut string = Expr::literal(self.string_text()?);
        while self.eat("\\(") {
            let inserted = self.query_until(")")?.pipe(format(format_name));
            string = Expr::Binary(add, string.into(), inserted.into());
            let text = self.string_text()?;
            if !text.is_empty() {
                string = Expr::Binary(add, string.into(), Expr::literal(text).into());
            }
        }
        self.expect("\"")?;
        Ok(string)
    }

    fn string_text(&mut self) -> Result<String> {
        let mut text = String::new();
        loop {
            match self.peek() {
                Token::Text(plain) => text.push_str(plain),
                Token::Escapes(escapes) => text.push_str(&json::unescape(escapes).map_err(|_| {
                    self.error(r#"invalid escape; a backslash in a string is doubled, as in "\\d""#)
                })?),
                _ => return Ok(text),
            }
            self.advance();
        }
    }
}

fn format(name: &str) -> Expr {
    Expr::Native(Native::One(builtins::format), vec![Expr::literal(name)])
}

/// An object expression. If all its entries are literals, the object is built once, at parse time.
fn object(entries: Vec<(Expr, Option<Expr>)>) -> Expr {
    let constant = entries.iter().map(|entry| match entry {
        (Expr::Literal(Value::String(key)), Some(Expr::Literal(value))) => Some((key.clone(), value.clone())),
        _ => None,
    });
    constant.collect::<Option<Members>>().map_or(Expr::Object(entries), Expr::literal)
}
