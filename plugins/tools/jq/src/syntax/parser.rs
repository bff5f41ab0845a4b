//! Parses pipes, definitions and operators, with the precedence of jq 1.8.

use std::mem::{replace, take};

use super::lexer::{Token, tokenize};
use super::scope::{Name, Scope};
use super::{Expr, Pattern, Program, Result, SyntaxError};
use crate::builtins;
use crate::operators::{Operator, add, divide, multiply, remainder, subtract};

pub const KEYWORDS: &[&str] = &[
    "and", "as", "break", "catch", "def", "elif", "else", "end", "foreach", "if", "import", "include",
    "label", "module", "or", "reduce", "then", "try",
];

const ALTERNATIVE: u8 = 1;
const ASSIGNMENT: u8 = 2;
const OR: u8 = 3;
const AND: u8 = 4;
const COMPARISON: u8 = 5;
const SUM: u8 = 6;
const PRODUCT: u8 = 7;

enum Infix {
    Alternative,
    Assign(Option<Operator>),
    Update,
    Or,
    And,
    Binary(Operator),
}

#[derive(Default)]
pub struct Parser<'a> {
    pub source: &'a str,
    /// The tokens that are left, with the next one last.
    tokens: Vec<(Token<'a>, usize)>,
    pub scope: Scope<'a>,
    functions: Vec<Expr>,
    /// The functions of `library.jq` that were parsed so far: name, arity and index in `functions`.
    library: Vec<(&'a str, usize, usize)>,
}

pub fn parse(source: &str) -> Result<Program> {
    let mut parser = Parser { source, tokens: reversed_tokens(source)?, ..Parser::default() };
    if let Token::Word("import" | "include" | "module") = parser.peek() {
        return Err(parser.error("there are no modules here; write their definitions in the filter"));
    }
    let main = if parser.peek() == Token::End { Expr::Identity } else { parser.query()? };
    match parser.peek() {
        Token::End => Ok(Program { main, functions: parser.functions }),
        _ => Err(parser.expected("an operator or the end of the filter")),
    }
}

fn reversed_tokens(source: &str) -> Result<Vec<(Token<'_>, usize)>> {
    let mut tokens = tokenize(source)?;
    tokens.reverse();
    Ok(tokens)
}

impl<'a> Parser<'a> {
    pub fn peek(&self) -> Token<'a> {
        self.tokens.last().map_or(Token::End, |(token, _)| *token)
    }

    pub fn offset(&self) -> usize {
        self.tokens.last().map_or(self.source.len(), |(_, offset)| *offset)
    }

    pub fn advance(&mut self) {
        self.tokens.pop();
    }

    /// Skips a symbol or a keyword, if it is next.
    pub fn eat(&mut self, wanted: &str) -> bool {
        let is_next = matches!(self.peek(), Token::Symbol(text) | Token::Word(text) if text == wanted);
        if is_next {
            self.advance();
        }
        is_next
    }

    pub fn expect(&mut self, wanted: &str) -> Result<()> {
        if self.eat(wanted) { Ok(()) } else { Err(self.expected(&format!("`{wanted}`"))) }
    }

    pub fn expected(&self, wanted: &str) -> SyntaxError {
        self.error(&format!("expected {wanted}"))
    }

    pub fn error(&self, message: &str) -> SyntaxError {
        SyntaxError { message: message.to_owned(), offset: self.offset() }
    }

    /// Parses with more names in scope.
    pub fn with_names<T>(
        &mut self,
        names: impl IntoIterator<Item = Name<'a>>,
        parse: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let outer = self.scope.0.len();
        self.scope.0.extend(names);
        let parsed = parse(self);
        self.scope.0.truncate(outer);
        parsed
    }

    pub fn query(&mut self) -> Result<Expr> {
        let mut earlier = Vec::new();
        let mut last = self.branch()?;
        while self.eat(",") {
            earlier.push(replace(&mut last, self.branch()?));
        }
        let branches = if earlier.is_empty() { last } else { Expr::Comma(earlier, last.into()) };
        Ok(if self.eat("|") { branches.pipe(self.query()?) } else { branches })
    }

    /// Parses a query, and the symbol or keyword that ends it.
    pub fn query_until(&mut self, closing: &str) -> Result<Expr> {
        let query = self.query()?;
        self.expect(closing)?;
        Ok(query)
    }

    /// Parses what may stand between commas. A definition, label or binding takes in all that follows it.
    fn branch(&mut self) -> Result<Expr> {
        if self.eat("def") {
            let function = self.definition()?;
            let is_last = self.peek() == Token::End;
            return if is_last { Ok(Expr::Identity) } else { self.with_names([function], Self::query) };
        }
        if self.eat("label") {
            let label = Name::Label(self.variable_name()?);
            self.expect("|")?;
            return Ok(Expr::Label(self.with_names([label], Self::query)?.into()));
        }
        let source = self.expression()?;
        if !self.eat("as") {
            return Ok(source);
        }
        let (pattern, variables) = self.pattern()?;
        self.expect("|")?;
        Ok(Expr::Bind {
            source: source.into(),
            pattern,
            body: self.with_names(variables, Self::query)?.into(),
        })
    }

    pub fn variable_name(&mut self) -> Result<&'a str> {
        let Token::Variable(name) = self.peek() else { return Err(self.expected("a name such as `$x`")) };
        self.advance();
        Ok(name)
    }

    fn function_name(&mut self) -> Result<&'a str> {
        match self.peek() {
            Token::Word(name) if !KEYWORDS.contains(&name) => {
                self.advance();
                Ok(name)
            }
            _ => Err(self.expected("a name")),
        }
    }

    /// Parses what follows `def`.
    fn definition(&mut self) -> Result<Name<'a>> {
        let name = self.function_name()?;
        let (mut parameters, mut variables) = (Vec::new(), Vec::new());
        while self.eat(if parameters.is_empty() { "(" } else { ";" }) {
            let is_variable = matches!(self.peek(), Token::Variable(_));
            let parameter = if is_variable { self.variable_name()? } else { self.function_name()? };
            if is_variable {
                variables.push((parameters.len(), Name::Variable(parameter)));
            }
            parameters.push(Name::Parameter(parameter));
        }
        if !parameters.is_empty() {
            self.expect(")")?;
        }
        self.expect(":")?;

        let arity = parameters.len();
        let slot = self.functions.len();
        self.functions.push(Expr::Identity);
        let function = Name::Function { name, arity, body: slot };
        let names = [function].into_iter().chain(parameters).chain(variables.iter().map(|(_, name)| *name));
        let mut body = self.with_names(names, |parser| parser.query_until(";"))?;
        // `def f($a): body` means `def f(a): a as $a | body`.
        for (bound, (position, _)) in variables.iter().enumerate().rev() {
            let source = Expr::Binding { depth: arity - 1 - position + bound };
            body = Expr::Bind { source: source.into(), pattern: Pattern::Variable, body: body.into() };
        }
        self.functions[slot] = body;
        Ok(function)
    }

    /// Resolves a call. The filter's own functions hide the builtins.
    pub fn call(&mut self, name: &'a str, arguments: Vec<Expr>, offset: usize) -> Result<Expr> {
        let arity = arguments.len();
        let found = self.scope.find(|candidate| match candidate {
            Name::Parameter(parameter) => parameter == name && arity == 0,
            Name::Function { name: function, arity: parameters, .. } => {
                function == name && parameters == arity
            }
            _ => false,
        });
        match found {
            Some((Name::Function { body, .. }, depth)) => Ok(Expr::Call { function: body, depth, arguments }),
            Some((_, depth)) => Ok(Expr::Binding { depth }),
            None if (name, arity) == ("env", 0) => Ok(Expr::Environment),
            None => {
                if let Some(native) = builtins::native(name, arity) {
                    return Ok(Expr::Native(native, arguments));
                }
                let undefined = || SyntaxError { message: format!("{name}/{arity} is not defined"), offset };
                let function = self.library_function(name, arity)?.ok_or_else(undefined)?;
                Ok(Expr::Call { function, depth: self.scope.bindings_from(0), arguments })
            }
        }
    }

    /// Parses a function of the library when it is first used, so that a new instance has nothing to set up.
    fn library_function(&mut self, name: &'a str, arity: usize) -> Result<Option<usize>> {
        if let Some((.., body)) = self.library.iter().find(|known| (known.0, known.1) == (name, arity)) {
            return Ok(Some(*body));
        }
        let Some(definition) = builtins::definition(name, arity) else { return Ok(None) };
        let body = self.functions.len();
        self.library.push((name, arity, body));
        let outer = (replace(&mut self.tokens, reversed_tokens(definition)?), take(&mut self.scope));
        self.definition()?;
        (self.tokens, self.scope) = outer;
        Ok(Some(body))
    }

    pub fn expression(&mut self) -> Result<Expr> {
        self.operators_from(ALTERNATIVE)
    }

    fn operators_from(&mut self, lowest: u8) -> Result<Expr> {
        let mut left = self.term()?;
        while let Some((precedence, operator)) = infix(self.peek())
            && precedence >= lowest
        {
            self.advance();
            let right = self.operators_from(precedence + u8::from(precedence != ALTERNATIVE))?;
            if matches!(precedence, ASSIGNMENT | COMPARISON)
                && infix(self.peek()).is_some_and(|(next, _)| next == precedence)
            {
                return Err(self.error("this operator cannot be chained; add parentheses"));
            }
            let to_boolean = |value: Expr| value.branch(Expr::literal(true), Expr::literal(false));
            left = match operator {
                Infix::Alternative => Expr::Alternative(left.into(), right.into()),
                Infix::Assign(operator) => Expr::Assign { paths: left.into(), operator, value: right.into() },
                Infix::Update => Expr::Update { paths: left.into(), update: right.into() },
                Infix::Or => left.branch(Expr::literal(true), to_boolean(right)),
                Infix::And => left.branch(to_boolean(right), Expr::literal(false)),
                Infix::Binary(operator) => Expr::Binary(operator, left.into(), right.into()),
            };
        }
        Ok(left)
    }
}

fn infix(token: Token) -> Option<(u8, Infix)> {
    let (Token::Symbol(text) | Token::Word(text)) = token else { return None };
    let assign = |operator: Operator| (ASSIGNMENT, Infix::Assign(Some(operator)));
    let compare = |operator: Operator| (COMPARISON, Infix::Binary(operator));
    Some(match text {
        "//" => (ALTERNATIVE, Infix::Alternative),
        "=" => (ASSIGNMENT, Infix::Assign(None)),
        "|=" => (ASSIGNMENT, Infix::Update),
        "+=" => assign(add),
        "-=" => assign(subtract),
        "*=" => assign(multiply),
        "/=" => assign(divide),
        "%=" => assign(remainder),
        "//=" => assign(|old, new| Ok(if old.is_truthy() { old } else { new })),
        "or" => (OR, Infix::Or),
        "and" => (AND, Infix::And),
        "==" => compare(|left, right| Ok((left == right).into())),
        "!=" => compare(|left, right| Ok((left != right).into())),
        "<" => compare(|left, right| Ok(left.compare(&right).is_lt().into())),
        "<=" => compare(|left, right| Ok(left.compare(&right).is_le().into())),
        ">" => compare(|left, right| Ok(left.compare(&right).is_gt().into())),
        ">=" => compare(|left, right| Ok(left.compare(&right).is_ge().into())),
        "+" => (SUM, Infix::Binary(add)),
        "-" => (SUM, Infix::Binary(subtract)),
        "*" => (PRODUCT, Infix::Binary(multiply)),
        "/" => (PRODUCT, Infix::Binary(divide)),
        "%" => (PRODUCT, Infix::Binary(remainder)),
        _ => return None,
    })
}
