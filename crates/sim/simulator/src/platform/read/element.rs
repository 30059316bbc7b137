//! An XML element, with attributes that are read as what they stand for and errors that know their line.

use roxmltree::Node;

use crate::platform::units::Measure;

pub struct ParseError {
    pub line: u32,
    pub cause: String,
}

pub type Read<T = ()> = Result<T, ParseError>;

#[derive(Clone, Copy)]
pub struct Element<'a>(pub Node<'a, 'a>);

impl<'a> Element<'a> {
    pub fn tag(self) -> &'a str {
        self.0.tag_name().name()
    }

    /// Its elements but for `<prop>`.
    pub fn children(self) -> impl Iterator<Item = Self> {
        self.0.children().filter(Node::is_element).map(Self).filter(|child| child.tag() != "prop")
    }

    pub fn error_at(self, offset: usize, cause: String) -> ParseError {
        ParseError { line: self.0.document().text_pos_at(offset).row, cause }
    }

    pub fn error(self, cause: String) -> ParseError {
        self.error_at(self.0.range().start, cause)
    }

    pub fn unsupported(self) -> ParseError {
        let parent = self.0.parent_element().map_or("", |parent| Self(parent).tag());
        self.error(format!("<{}> is not supported in <{parent}>", self.tag()))
    }

    /// The error for an attribute whose value is not what was `expected`.
    pub fn wrong(self, name: &str, expected: &str) -> ParseError {
        let offset = self.0.attribute_node(name).map_or(self.0.range(), |it| it.range()).start;
        let value = self.get(name).map_or("missing".to_owned(), |value| format!("\"{value:.80}\""));
        self.error_at(offset, format!("{name} of <{}> is {value}, but must be {expected}", self.tag()))
    }

    /// Refuses any other attribute, since it is misspelled or would change the result.
    pub fn allow(self, names: &str) -> Read {
        let is_allowed = |name| names.split(' ').any(|allowed| allowed == name);
        match self.0.attributes().find(|it| !is_allowed(it.name()) && !it.value().is_empty()) {
            None => Ok(()),
            Some(other) => {
                let (name, tag, names) = (other.name(), self.tag(), names.replace(' ', ", "));
                let cause = format!("the attribute {name} is not supported: <{tag}> may have {names}");
                Err(self.error_at(other.range().start, cause))
            }
        }
    }

    /// Like [`Self::allow`], for an element that holds no others.
    pub fn allow_leaf(self, names: &str) -> Read {
        self.children().next().map_or_else(|| self.allow(names), |child| Err(child.unsupported()))
    }

    /// An attribute, unless it is absent or blank.
    pub fn get(self, name: &str) -> Option<&'a str> {
        self.0.attribute(name).map(str::trim).filter(|value| !value.is_empty())
    }

    /// The value of its `<prop>` of that id. `parse` gives what it stands for, or else what was expected.
    pub fn property<T>(
        self,
        id: &str,
        parse: impl FnOnce(&'a str) -> Result<T, &'static str>,
    ) -> Read<Option<T>> {
        let mut props = self.0.children().map(Self).filter(|child| child.tag() == "prop");
        let Some(prop) = props.rfind(|prop| prop.get("id") == Some(id)) else { return Ok(None) };
        let value = prop.get("value").unwrap_or("");
        let wrong = |expected| prop.error(format!("{id} is \"{value:.80}\", but must be {expected}"));
        parse(value).map(Some).map_err(wrong)
    }

    pub fn require(self, name: &str) -> Read<&'a str> {
        self.get(name).ok_or_else(|| self.wrong(name, "given"))
    }

    pub fn quantity(self, name: &str, measure: Measure) -> Read<f64> {
        measure.parse(self.get(name).unwrap_or("")).map_err(|expected| self.wrong(name, expected))
    }

    /// A quantity that is 0 if it is absent.
    pub fn optional(self, name: &str, measure: Measure) -> Read<f64> {
        self.get(name).map_or(Ok(0.0), |_| self.quantity(name, measure.or_zero()))
    }

    /// What a keyword stands for. The first is the default.
    pub fn choice<T: Copy>(self, name: &str, choices: &[(&str, T)]) -> Read<T> {
        let word = self.get(name).unwrap_or(choices[0].0);
        let found = choices.iter().find(|choice| choice.0.eq_ignore_ascii_case(word));
        let words = || Vec::from_iter(choices.iter().map(|choice| choice.0)).join(", ");
        found.map(|choice| choice.1).ok_or_else(|| self.wrong(name, &format!("one of {}", words())))
    }
}
