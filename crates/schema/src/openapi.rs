//! The OpenAPI 3 description of the REST routes.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

use crate::{
    Message, Method, methods,
    table::{Body, Field, Kind, Route, Segment, Shape},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Open,
    Token,
}

const ERRORS: [(&str, &str); 3] = [
    ("4XX", "The request is refused. `code` is the gRPC code."),
    ("503", "The cluster, or a repository, cannot be reached."),
    ("504", "The cluster, or a repository, did not answer in time."),
];

/// Describes the methods for which `access` gives an answer.
pub fn describe(version: &str, root_path: &str, access: impl Fn(&Method) -> Option<Access>) -> Value {
    let (mut paths, mut used) = (Value::Null, Used::default());
    for (method, access) in methods().iter().filter_map(|method| Some((method, access(method)?))) {
        for (index, route) in method.routes.iter().enumerate() {
            let template = template(method, route);
            let mut operation = used.operation(method, route, &template);
            let name = method.name.split_once('.').map_or("", |(_, name)| name).replace('/', "_");
            operation["tags"] = json!([name.split('_').next()]);
            operation["operationId"] = if index == 0 { name } else { format!("{name}{}", index + 1) }.into();
            if access == Access::Open {
                operation["security"] = json!([]);
            }
            paths[&template][route.verb.to_lowercase()] = operation;
        }
    }
    json!({
        "openapi": "3.0.3",
        "info": {"title": "trueup", "version": version},
        "servers": [{"url": if root_path.is_empty() { "/" } else { root_path }}],
        "security": [{"token": []}],
        "paths": paths,
        "components": {"securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}, "schemas": used.schemas()},
    })
}

/// OpenAPI forbids two paths that differ only in the names of their parameters, so the shortest lends its names.
/// Tools take a dot in a name for a lookup.
fn template(method: &Method, route: &Route) -> String {
    let literals = |route: &Route| -> Vec<Option<&str>> {
        route.segments.iter().map(|part| if let Segment::Literal(text) = part { Some(*text) } else { None }).collect()
    };
    let service = |method: &Method| method.name.split('/').next().map(str::to_owned);
    let siblings = methods().iter().filter(|other| service(other) == service(method)).flat_map(|other| &other.routes);
    let alike = siblings.filter(|other| literals(other) == literals(route));
    let written = |route: &Route| -> String {
        let segment = |segment: &Segment| match segment {
            Segment::Literal(text) => format!("/{text}"),
            Segment::Field(name) | Segment::Rest(name) => format!("/{{{}}}", name.replace('.', "_")),
        };
        route.segments.iter().map(segment).collect()
    };
    alike.map(written).min_by_key(String::len).unwrap_or_default()
}

/// The messages that have been referred to.
#[derive(Default)]
struct Used(BTreeSet<Message>);

impl Used {
    fn operation(&mut self, method: &Method, route: &Route, template: &str) -> Value {
        let (mut parameters, mut taken) = (Vec::new(), Vec::new());
        for (segment, written) in route.segments.iter().zip(template.split('/').skip(1)) {
            if let Segment::Field(path) | Segment::Rest(path) = *segment {
                let schema = method.request.field(path).map_or(json!({"type": "string"}), |field| self.field(field));
                let name = written.trim_matches(['{', '}']);
                parameters.push(json!({"name": name, "in": "path", "required": true, "schema": schema}));
                taken.push(path);
            }
        }
        let body = match route.body {
            Body::None => None,
            Body::Whole => Some(self.element(Kind::Message(method.request))),
            Body::Field(name) => {
                taken.push(name);
                method.request.field(name).map(|field| self.field(field))
            }
        };
        if route.body != Body::Whole {
            self.query(method.request, "", &taken, &mut parameters);
        }
        let mut operation = json!({"parameters": parameters, "responses": self.responses(method)});
        if let Some(schema) = body {
            operation["requestBody"] = json!({"content": {"application/json": {"schema": schema}}});
        }
        operation
    }

    fn query(&mut self, message: Message, prefix: &str, taken: &[&str], parameters: &mut Vec<Value>) {
        for field in message.fields() {
            let name = format!("{prefix}{}", field.name);
            match (field.shape, field.kind) {
                _ if taken.contains(&name.as_str()) => {}
                (Shape::One, Kind::Message(inner)) => self.query(inner, &format!("{name}."), taken, parameters),
                (Shape::Map, _) | (_, Kind::Message(_) | Kind::Json) => {}
                _ => parameters.push(json!({"name": name, "in": "query", "schema": self.field(field)})),
            }
        }
    }

    fn responses(&mut self, method: &Method) -> Value {
        let reply = self.element(Kind::Message(method.reply));
        let mut responses = if method.streams_replies {
            let line = json!({"schema": {"type": "object", "properties": {"result": reply}}});
            let content = json!({"application/json": line, "text/event-stream": line});
            json!({"200": {"description": "A stream: one object on each line, or in each event.", "content": content}})
        } else {
            json!({"200": {"description": "Done.", "content": {"application/json": {"schema": reply}}}})
        };
        for (status, description) in ERRORS {
            let content = json!({"application/json": {"schema": {"$ref": "#/components/schemas/Error"}}});
            responses[status] = json!({"description": description, "content": content});
        }
        responses
    }

    fn field(&mut self, field: &Field) -> Value {
        let element = self.element(field.kind);
        match field.shape {
            Shape::One => element,
            Shape::List => json!({"type": "array", "items": element}),
            Shape::Map => json!({"type": "object", "additionalProperties": element}),
        }
    }

    fn element(&mut self, kind: Kind) -> Value {
        match kind {
            Kind::String | Kind::Quoted(_) => json!({"type": "string"}),
            Kind::Bytes => json!({"type": "string", "format": "byte"}),
            Kind::Bool => json!({"type": "boolean"}),
            Kind::Int32 => json!({"type": "integer", "format": "int32"}),
            Kind::Int64 => json!({"type": "integer", "format": "int64"}),
            Kind::Time | Kind::MicroTime => json!({"type": "string", "format": "date-time", "nullable": true}),
            Kind::IntOrString => json!({"oneOf": [{"type": "integer", "format": "int32"}, {"type": "string"}]}),
            Kind::Json => json!({}),
            Kind::Message(message) => {
                self.0.insert(message);
                json!({"$ref": format!("#/components/schemas/{}", message.name())})
            }
        }
    }

    fn schemas(mut self) -> Map<String, Value> {
        let (text, code) = (json!({"type": "string"}), json!({"type": "integer"}));
        let error = json!({"type": "object", "properties": {"error": text, "code": code, "message": text}});
        let mut schemas = Map::from_iter([("Error".to_owned(), error)]);
        while let Some(message) = self.0.pop_first() {
            if !schemas.contains_key(message.name()) {
                let properties: Value = message.fields().iter().map(|field| (field.name, self.field(field))).collect();
                schemas.insert(message.name().to_owned(), json!({"type": "object", "properties": properties}));
            }
        }
        schemas
    }
}
