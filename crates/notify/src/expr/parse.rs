//! Builds an expression's tree, by precedence climbing.

use super::{builtins, lex::Token};

pub(super) const MAX_DEPTH: usize = 100;

/// With expr's precedences.
const BINARY: [(&str, u8); 25] = [
    ("|", 1),
    ("or", 10),
    ("||", 10),
    ("and", 15),
    ("&&", 15),
    ("==", 20),
    ("!=", 20),
    ("<", 20),
    (">", 20),
    ("<=", 20),
    (">=", 20),
    ("in", 20),
    ("matches", 20),
    ("contains", 20),
    ("startsWith", 20),
    ("endsWith", 20),
    ("..", 25),
    ("+", 30),
    ("-", 30),
    ("*", 60),
    ("/", 60),
    ("%", 60),
    ("**", 100),
    ("^", 100),
    ("??", 250),
];
const NOT: u8 = 50;
const MINUS: u8 = 90;

#[derive(Debug)]
pub(super) enum Node {
    Nil,
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(String),
    /// `#` is the element that a predicate is asked about.
    Variable(String),
    List(Vec<Node>),
    Map(Vec<(String, Node)>),
    Not(Box<Node>),
    Binary(&'static str, Box<[Node; 2]>),
    /// The condition, then both outcomes.
    Choice(Box<[Node; 3]>),
    /// The value, then the expression that sees it.
    Let(String, Box<[Node; 2]>),
    Builtin(&'static builtins::Builtin, Vec<Node>),
    Chain(Box<Node>, Vec<Link>),
}

#[derive(Debug)]
pub(super) enum Link {
    /// `?.`: ends the whole chain with nil if its value so far is nil.
    Optional,
    Member(Node),
    Method(String, Vec<Node>),
    Slice(Option<Node>, Option<Node>),
}

type Parsed<T = Node> = Result<T, String>;

pub(super) fn parse(tokens: &[(Token, usize)]) -> Parsed {
    let mut parser = Parser { rest: tokens, depth: 0 };
    let root = parser.expression()?;
    if parser.rest.is_empty() { Ok(root) } else { Err(parser.expected("an operator")) }
}

struct Parser<'a> {
    rest: &'a [(Token, usize)],
    depth: usize,
}

impl<'a> Parser<'a> {
    fn sees(&self, ahead: usize, spelling: &str) -> bool {
        self.rest.get(ahead).is_some_and(|(token, _)| token.is(spelling))
    }

    fn take(&mut self, spelling: &str) -> bool {
        let is_there = self.sees(0, spelling);
        self.rest = &self.rest[usize::from(is_there)..];
        is_there
    }

    fn expected(&self, wanted: &str) -> String {
        let place = self.rest.first().map_or_else(|| "at the end".to_owned(), |(_, column)| format!("column {column}"));
        format!("{place}: expected {wanted}")
    }

    fn expect(&mut self, spelling: &str) -> Parsed<()> {
        if self.take(spelling) { Ok(()) } else { Err(self.expected(&format!("`{spelling}`"))) }
    }

    fn name(&mut self) -> Parsed<&'a str> {
        let [(Token::Word(name) | Token::Text(name), _), rest @ ..] = self.rest else {
            return Err(self.expected("a name"));
        };
        self.rest = rest;
        Ok(name)
    }

    fn nested(&mut self, inner: impl FnOnce(&mut Self) -> Parsed) -> Parsed {
        self.depth += 1;
        let node = if self.depth > MAX_DEPTH {
            Err(format!("the expression nests more than {MAX_DEPTH} levels deep"))
        } else {
            inner(self)
        };
        self.depth -= 1;
        node
    }

    fn expression(&mut self) -> Parsed {
        self.nested(|parser| {
            if parser.take("let") {
                let name = parser.name()?.to_owned();
                let value = parser.expect("=").and_then(|()| parser.expression())?;
                return Ok(Node::Let(name, [value, parser.expect(";").and_then(|()| parser.expression())?].into()));
            }
            let condition = parser.binary(0)?;
            if !parser.take("?") {
                return Ok(condition);
            }
            let then = parser.expression()?;
            Ok(Node::Choice([condition, then, parser.expect(":").and_then(|()| parser.expression())?].into()))
        })
    }

    /// Takes operators that bind more tightly than `floor`.
    fn binary(&mut self, floor: u8) -> Parsed {
        let mut left = self.nested(Self::unary)?;
        loop {
            let is_negated = self.sees(0, "not");
            let found = BINARY.iter().find(|(sign, rank)| *rank > floor && self.sees(is_negated.into(), sign));
            let Some(&(sign, rank)) = found else { return Ok(left) };
            self.rest = &self.rest[1 + usize::from(is_negated)..];
            left = if sign == "|" {
                let name = self.name()?;
                self.builtin(name, Some(left))?
            } else {
                let floor = rank - u8::from(matches!(sign, "**" | "^"));
                Node::Binary(sign, [left, self.nested(|parser| parser.binary(floor))?].into())
            };
            if is_negated {
                left = Node::Not(left.into());
            }
        }
    }

    fn unary(&mut self) -> Parsed {
        if self.take("not") || self.take("!") {
            return Ok(Node::Not(self.binary(NOT)?.into()));
        }
        if self.take("-") {
            return Ok(Node::Binary("*", [Node::Int(-1), self.binary(MINUS)?].into()));
        }
        let (head, mut links) = (self.primary()?, Vec::new());
        loop {
            let is_optional = self.take("?.");
            links.extend(is_optional.then_some(Link::Optional));
            links.push(if self.take("[") {
                self.bracket()?
            } else if is_optional || self.take(".") {
                let name = self.name()?.to_owned();
                if self.take("(") {
                    Link::Method(name, self.items(")", Self::expression)?)
                } else {
                    Link::Member(Node::Text(name))
                }
            } else {
                return Ok(if links.is_empty() { head } else { Node::Chain(head.into(), links) });
            });
        }
    }

    fn bracket(&mut self) -> Parsed<Link> {
        let start = (!self.sees(0, ":")).then(|| self.expression()).transpose()?;
        let link = match (start, self.take(":")) {
            (Some(key), false) => Link::Member(key),
            (start, _) => Link::Slice(start, (!self.sees(0, "]")).then(|| self.expression()).transpose()?),
        };
        self.expect("]").map(|()| link)
    }

    fn primary(&mut self) -> Parsed {
        let missing = self.expected("a value");
        let [(token, _), rest @ ..] = self.rest else { return Err(missing) };
        // `.name` is short for `#.name`.
        if !token.is(".") {
            self.rest = rest;
        }
        Ok(match token {
            Token::Int(number) => Node::Int(*number),
            Token::Float(number) => Node::Float(*number),
            Token::Text(text) => Node::Text(text.clone()),
            Token::Sign("#" | ".") => Node::Variable("#".to_owned()),
            Token::Sign("(") => self.enclosed(")")?,
            Token::Sign("[") => Node::List(self.items("]", Self::expression)?),
            Token::Sign("{") => Node::Map(self.items("}", |parser| {
                Ok((parser.name()?.to_owned(), parser.expect(":").and_then(|()| parser.expression())?))
            })?),
            Token::Sign(_) => return Err(missing),
            Token::Word(word) => match word.as_str() {
                "nil" => Node::Nil,
                "true" | "false" => Node::Bool(word == "true"),
                name if self.sees(0, "(") => self.builtin(name, None)?,
                name => Node::Variable(name.to_owned()),
            },
        })
    }

    fn enclosed(&mut self, closing: &str) -> Parsed {
        let inner = self.expression()?;
        self.expect(closing).map(|()| inner)
    }

    fn builtin(&mut self, name: &str, piped: Option<Node>) -> Parsed {
        let builtin = builtins::find(name).ok_or_else(|| format!("the function {name} is not supported"))?;
        self.expect("(")?;
        // A predicate may stand in braces.
        let given = self.items(")", |parser| {
            if builtin.takes_predicate() && parser.take("{") { parser.enclosed("}") } else { parser.expression() }
        })?;
        let arguments: Vec<Node> = piped.into_iter().chain(given).collect();
        if !builtin.arity.contains(&arguments.len()) {
            return Err(format!("{name} with {} arguments is not supported", arguments.len()));
        }
        Ok(Node::Builtin(builtin, arguments))
    }

    fn items<T>(&mut self, closing: &str, item: impl Fn(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = Vec::new();
        while !self.take(closing) {
            items.push(item(self)?);
            if !self.sees(0, closing) {
                self.expect(",")?;
            }
        }
        Ok(items)
    }
}
