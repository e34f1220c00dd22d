//! Walks an expression's tree.

use jiff::Timestamp;
use trueup_template::{Budget, STEP, Value};

use super::{
    Fault,
    builtins::{Builtin, Work},
    operators,
    parse::{Link, MAX_DEPTH, Node},
};

type Outcome<T = Value> = Result<T, Fault>;

pub(super) fn evaluate(root: &Node, variables: &Value, now: Timestamp) -> Outcome {
    let library = Library { budget: Budget::default(), now };
    let value = Walk { variables, library: &library, locals: Vec::new(), depth: 0 }.value(root)?;
    library.budget.weigh(&value)?;
    Ok(value)
}

/// The templates' functions, on one budget.
pub(super) struct Library {
    pub(super) budget: Budget,
    now: Timestamp,
}

impl Library {
    pub(super) fn call(&self, name: &str, arguments: &[Value]) -> Result<Value, String> {
        trueup_template::call(name, arguments, &self.budget, self.now)
    }
}

struct Walk<'a> {
    variables: &'a Value,
    library: &'a Library,
    locals: Vec<(&'a str, Value)>,
    depth: usize,
}

impl<'a> Walk<'a> {
    fn value(&mut self, node: &'a Node) -> Outcome {
        self.library.budget.spend(STEP)?;
        if self.depth > MAX_DEPTH {
            return Err(format!("the expression nests more than {MAX_DEPTH} levels deep").into());
        }
        self.depth += 1;
        let value = self.node(node);
        self.depth -= 1;
        value
    }

    /// For what is about to be read through.
    fn weighed(&mut self, nodes: &'a [Node]) -> Outcome<Vec<Value>> {
        let values: Vec<Value> = nodes.iter().map(|node| self.value(node)).collect::<Outcome<_>>()?;
        values.iter().try_for_each(|value| self.library.budget.weigh(value))?;
        Ok(values)
    }

    fn truth(&mut self, node: &'a Node) -> Outcome<bool> {
        Ok(self.value(node)?.as_bool()?)
    }

    fn with_local(&mut self, name: &'a str, value: Value, node: &'a Node) -> Outcome {
        self.locals.push((name, value));
        let value = self.value(node);
        self.locals.pop();
        value
    }

    fn node(&mut self, node: &'a Node) -> Outcome {
        Ok(match node {
            Node::Nil => Value::Nil,
            Node::Bool(truth) => (*truth).into(),
            Node::Int(number) => (*number).into(),
            Node::Float(number) => (*number).into(),
            Node::Text(text) => self.library.budget.spend(text.len()).map(|()| text.as_str().into())?,
            Node::Variable(name) => match self.locals.iter().rfind(|(local, _)| local == name) {
                Some((_, value)) => value.clone(),
                None => member(self.variables, &name.as_str().into())?,
            },
            Node::List(items) => Value::list(self.weighed(items)?),
            Node::Map(fields) => {
                let entries = fields.iter().map(|(key, node)| Ok((key.as_str(), self.value(node)?)));
                Value::map(entries.collect::<Outcome<Vec<(&str, Value)>>>()?)
            }
            Node::Not(inner) => (!self.truth(inner)?).into(),
            Node::Binary(sign, operands) => self.binary(sign, operands)?,
            Node::Choice(parts) => {
                let chosen = if self.truth(&parts[0])? { &parts[1] } else { &parts[2] };
                self.value(chosen)?
            }
            Node::Let(name, parts) => {
                let value = self.value(&parts[0])?;
                self.with_local(name, value, &parts[1])?
            }
            Node::Builtin(builtin, arguments) => self.builtin(builtin, arguments)?,
            Node::Chain(head, links) => self.chain(head, links)?,
        })
    }

    fn binary(&mut self, sign: &str, operands: &'a [Node; 2]) -> Outcome {
        let [left, right] = operands;
        Ok(match (sign, right) {
            ("and" | "&&", _) => (self.truth(left)? && self.truth(right)?).into(),
            ("or" | "||", _) => (self.truth(left)? || self.truth(right)?).into(),
            ("??", _) => match self.value(left)? {
                Value::Nil => self.value(right)?,
                present => present,
            },
            // Most triggers ask this of a large part of the app, which need not be weighed for it.
            ("==" | "!=", Node::Nil) => (matches!(self.value(left)?, Value::Nil) == (sign == "==")).into(),
            _ => {
                let values = self.weighed(operands)?;
                operators::apply(sign, &values[0], &values[1], self.library)?
            }
        })
    }

    fn builtin(&mut self, builtin: &Builtin, arguments: &'a [Node]) -> Outcome {
        let (gather, list, predicate) = match (&builtin.work, arguments) {
            (Work::Each(gather), [list, predicate]) => (gather, self.value(list)?, predicate),
            _ => {
                let values = self.weighed(arguments)?;
                return builtin.apply(&values, self.library);
            }
        };
        let mut answers = Vec::new();
        for item in present(&list)?.as_list()? {
            answers.push((item.clone(), self.with_local("#", item.clone(), predicate)?));
            if builtin
                .stops_at()
                .is_some_and(|decisive| answers.last().is_some_and(|(_, last)| *last == decisive.into()))
            {
                break;
            }
        }
        Ok(gather(answers)?)
    }

    fn chain(&mut self, head: &'a Node, links: &'a [Link]) -> Outcome {
        let mut value = self.value(head)?;
        for link in links {
            value = match link {
                Link::Optional if matches!(value, Value::Nil) => break,
                Link::Optional => value,
                Link::Member(key) => member(&value, &self.value(key)?)?,
                Link::Method(name, arguments) => method(&value, name, &self.weighed(arguments)?)?,
                Link::Slice(start, end) => {
                    let length = present(&value)?.length().unwrap_or(0) as i64;
                    let start = self.bound(start.as_ref(), length)?.unwrap_or(0);
                    let end = self.bound(end.as_ref(), length)?.unwrap_or(length).max(start);
                    self.library.call("slice", &[value, start.into(), end.into()])?
                }
            };
        }
        Ok(value)
    }

    fn bound(&mut self, node: Option<&'a Node>, length: i64) -> Outcome<Option<i64>> {
        node.map(|node| Ok(from_either_end(self.value(node)?.as_int()?, length).clamp(0, length))).transpose()
    }
}

fn from_either_end(index: i64, length: i64) -> i64 {
    if index < 0 { index + length } else { index }
}

pub(super) fn present(value: &Value) -> Outcome<&Value> {
    if let Value::Nil = value { Err(Fault::Absent("a value is nil".to_owned())) } else { Ok(value) }
}

fn member(value: &Value, key: &Value) -> Outcome {
    match (value, key) {
        (Value::Map(map), Value::Text(key)) => Ok(map.get(key).unwrap_or_else(|| map.zero())),
        (Value::List(items), Value::Int(index)) => {
            let found =
                usize::try_from(from_either_end(*index, items.len() as i64)).ok().and_then(|index| items.get(index));
            found.cloned().ok_or_else(|| Fault::Absent(format!("index out of range: {index}")))
        }
        (Value::Nil, Value::Text(_) | Value::Int(_)) => Err(Fault::Absent(format!("cannot fetch {key} from nil"))),
        (_, Value::Text(_) | Value::Int(_)) => Err(format!("cannot fetch {key} from {}", value.type_name()).into()),
        _ => Err(format!("a key cannot be of the type {}", key.type_name()).into()),
    }
}

fn method(value: &Value, name: &str, arguments: &[Value]) -> Outcome {
    let Value::Map(map) = present(value)? else { return Ok(value.method(name, arguments)?) };
    let Some(Value::Function(function) | Value::Method(function)) = map.get(name) else {
        return Err(format!("there is no function {name}").into());
    };
    arguments.iter().try_for_each(|argument| present(argument).map(drop))?;
    function(arguments).map_err(|problem| format!("{name}: {problem}").into())
}
