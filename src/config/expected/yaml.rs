//! A YAML document as a tree whose nodes know their place in the text.

use serde::de::{Deserialize, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_saphyr::{DuplicateKeyPolicy, Location, MergeKeyPolicy, NonFiniteFloatPolicy, Spanned};
use std::fmt;
use std::ops::Range;

/// An offset in the text, and what is wrong there.
pub type Problem = (usize, String);

pub struct Node {
    /// For a list or a mapping, only its start is known. An alias has its own place, not its anchor's.
    pub span: Range<usize>,
    pub is_an_alias: bool,
    pub value: Value,
}

pub enum Value {
    Null,
    /// A number or a flag too.
    Text(String),
    List(Vec<Node>),
    Mapping(Vec<(Node, Node)>),
}

/// The documents that are not empty.
pub fn parse(text: &str) -> Result<Vec<Node>, Problem> {
    // Under another tool's keys, anything goes.
    let options = serde_saphyr::options! {
        duplicate_keys: DuplicateKeyPolicy::PassThrough,
        merge_keys: MergeKeyPolicy::AsOrdinary,
        non_finite_float_policy: NonFiniteFloatPolicy::AsString,
        ignore_binary_tag_for_string: true,
        strict_booleans: true,
        with_snippet: false,
    };
    serde_saphyr::from_multiple_with_options(text, options).map_err(|error| {
        let message = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
        let cause = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
        let kind = if error.budget_breach().is_some() { "this YAML is past a limit" } else { "this is not YAML" };
        // An error has no byte offset.
        let lines_before = error.location().map_or(0, |place| place.line().saturating_sub(1));
        (text.split_inclusive('\n').take(lines_before as usize).map(str::len).sum(), format!("{kind}: {cause}"))
    })
}

fn span(place: &Location) -> Range<usize> {
    let [start, length] = [place.span().byte_offset(), place.span().byte_len()].map(|it| it.unwrap_or(0) as usize);
    start..start + length
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Spanned { value, referenced, defined, .. } = Spanned::deserialize(deserializer)?;
        Ok(Self { span: span(&referenced), is_an_alias: referenced != defined, value })
    }
}

/// Written out, because an untagged enum would lose the places.
impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ValueVisitor)
    }
}

struct ValueVisitor;

macro_rules! scalars {
    ($($method:ident: $scalar:ty),+) => {$(
        fn $method<E: Error>(self, scalar: $scalar) -> Result<Value, E> {
            Ok(Value::Text(scalar.to_string()))
        }
    )+};
}

impl<'de> Visitor<'de> for ValueVisitor {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a YAML value")
    }

    scalars!(visit_str: &str, visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_i128: i128, visit_u128: u128, visit_f64: f64);

    fn visit_unit<E: Error>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose()).collect::<Result<_, _>>().map(Value::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| entries.next_entry().transpose()).collect::<Result<_, _>>().map(Value::Mapping)
    }
}
