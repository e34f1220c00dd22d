//! Words and positions for the Jsonnet library's errors, which have no text of their own.

use std::fmt::Debug;

use rsjsonnet_lang::lexer::LexError;
use rsjsonnet_lang::parser::{ActualToken, ParseError};
use rsjsonnet_lang::program::{AnalyzeError, EvalErrorKind, EvalStackTraceItem, LoadError};
use rsjsonnet_lang::span::SpanId;

pub(super) fn loading(error: &LoadError) -> (SpanId, String) {
    match error {
        LoadError::Lex(error) => (span_of_token(error), format!("syntax error: {}", words(error))),
        LoadError::Parse(ParseError::Expected { span, instead, .. }) => {
            let found = match instead {
                ActualToken::Simple(token) => words(token),
                ActualToken::Ident(text) | ActualToken::OtherOp(text) => format!("{text:?}"),
                other => words(other),
            };
            (*span, format!("syntax error: unexpected {found}"))
        }
        LoadError::Analyze(error) => match error {
            AnalyzeError::UnknownVariable { span, name }
            | AnalyzeError::RepeatedLocalName { repeated_span: span, name, .. }
            | AnalyzeError::RepeatedFieldName { repeated_span: span, name, .. }
            | AnalyzeError::RepeatedParamName { repeated_span: span, name, .. } => {
                (*span, format!("{} {name:?}", words(error)))
            }
            AnalyzeError::SelfOutsideObject { self_span: span }
            | AnalyzeError::SuperOutsideObject { super_span: span }
            | AnalyzeError::DollarOutsideObject { dollar_span: span }
            | AnalyzeError::PositionalArgAfterNamed { arg_span: span }
            | AnalyzeError::TextBlockAsImportPath { span }
            | AnalyzeError::ComputedImportPath { span } => (*span, words(error)),
        },
    }
}

fn span_of_token(error: &LexError) -> SpanId {
    use LexError::*;
    match error {
        InvalidChar { span, .. }
        | InvalidUtf8 { span, .. }
        | UnfinishedMultilineComment { span }
        | LeadingZeroInNumber { span }
        | MissingFracDigits { span }
        | MissingExpDigits { span }
        | MissingDigitAfterUnderscore { span }
        | ExpOverflow { span }
        | InvalidEscapeInString { span, .. }
        | IncompleteUnicodeEscape { span }
        | InvalidUtf16EscapeSequence { span, .. }
        | UnfinishedString { span }
        | MissingLineBreakAfterTextBlockStart { span }
        | MissingWhitespaceTextBlockStart { span }
        | InvalidTextBlockTermination { span } => *span,
    }
}

/// An error without a position of its own is placed by the stack trace.
pub(super) fn evaluation(error: &EvalErrorKind) -> (Option<SpanId>, String) {
    use EvalErrorKind::*;
    let what = words(error);
    match error {
        ExplicitError { span, message } => (Some(*span), message.clone()),
        AssertFailed { span, message: Some(message) } => (Some(*span), format!("{what}: {message}")),
        Other { span, message } => (*span, message.clone()),
        UnknownObjectField { span, field_name: name } | RepeatedFieldName { span, name } => {
            (Some(*span), format!("{what} {name:?}"))
        }
        UnknownExtVar { name } => (None, format!("the external variable {name:?} is not set")),
        CallParamNotBound { span, param_name } => (*span, format!("the argument {param_name:?} is missing")),
        UnknownCallParam { span, param_name } | RepeatedCallParam { span, param_name } => {
            (*span, format!("{what} {param_name:?}"))
        }
        NumericIndexOutOfRange { span, index, length } => {
            (Some(*span), format!("index {index} is out of range for a length of {length}"))
        }
        InvalidIndexedType { span, got_type }
        | InvalidSlicedType { span, got_type }
        | SliceIndexOrStepIsNotNumber { span, got_type }
        | StringIndexIsNotNumber { span, got_type }
        | ArrayIndexIsNotNumber { span, got_type }
        | ObjectIndexIsNotString { span, got_type }
        | FieldNameIsNotString { span, got_type }
        | ForSpecValueIsNotArray { span, got_type }
        | CondIsNotBool { span, got_type }
        | InvalidUnaryOpType { span, rhs_type: got_type, .. } => {
            (Some(*span), format!("{what}: got {}", words(got_type)))
        }
        InvalidBinaryOpTypes { span, op, lhs_type, rhs_type } => {
            (*span, format!("the operator {} does not take {} and {}", words(op), words(lhs_type), words(rhs_type)))
        }
        InvalidStdFuncArgType { func_name, arg_index, got_type, .. } => {
            (None, format!("std.{func_name} does not take {} as argument {}", words(got_type), arg_index + 1))
        }
        AssertFailed { span, .. }
        | NumericIndexIsNotValid { span, .. }
        | FieldOfNonObject { span }
        | SuperWithoutSuperObject { span }
        | ImportFailed { span, .. } => (Some(*span), what),
        CalleeIsNotFunction { span, .. }
        | TooManyCallArgs { span, .. }
        | NumberNotBitwiseSafe { span }
        | NumberOverflow { span }
        | NumberNan { span }
        | DivByZero { span }
        | ShiftByNegative { span } => (*span, what),
        _ => (None, what),
    }
}

pub(super) fn span_of_frame(frame: &EvalStackTraceItem) -> Option<SpanId> {
    use EvalStackTraceItem::*;
    match frame {
        Expr { span } | Variable { span, .. } | Import { span } => Some(*span),
        Call { span, .. } | ArrayItem { span, .. } | ObjectField { span, .. } => *span,
        _ => None,
    }
}

/// The name of an enum's variant as words, without its fields: `UnfinishedString` gives "unfinished string".
fn words(variant: &impl Debug) -> String {
    let mut words = String::new();
    for letter in format!("{variant:?}").chars().take_while(char::is_ascii_alphanumeric) {
        if letter.is_ascii_uppercase() && !words.is_empty() {
            words.push(' ');
        }
        words.push(letter.to_ascii_lowercase());
    }
    words
}
