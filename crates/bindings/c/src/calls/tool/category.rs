//! Categories: one root, and under it one for each topic.

use bstr::BStr;

use super::{Answer, ToolResult, answer, answer_index, answer_text, control, event_type, nth, performance};
use crate::args::{Array, ToolText};
use crate::entry::Call;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Category {
    Root,
    Settings,
    Matching,
    Protocols,
    Waiting,
}

const CATEGORIES: [(Category, &str, &str); 5] = [
    (Category::Root, "tutti", "All other categories."),
    (Category::Settings, "settings", "The settings that environment variables also set."),
    (Category::Matching, "matching", "The queues in which messages and receives wait for each other."),
    (Category::Protocols, "protocols", "How messages move."),
    (Category::Waiting, "waiting", "What a process does while it waits."),
];

impl Category {
    fn at(index: i32) -> ToolResult<Self> {
        Ok(nth(&CATEGORIES, index)?.0)
    }

    /// The indices of the items that lie in it, given where each lies.
    fn members(self, homes: impl Iterator<Item = Self>) -> Vec<i32> {
        (0..).zip(homes).filter(|&(_, home)| home == self).map(|(index, _)| index).collect()
    }

    fn cvars(self) -> Vec<i32> {
        self.members(control::variables().iter().map(|_| Self::Settings))
    }

    fn pvars(self) -> Vec<i32> {
        self.members(performance::VARIABLES.iter().map(|variable| variable.category))
    }

    fn events(self) -> Vec<i32> {
        self.members(event_type::TYPES.iter().map(|event| event.category))
    }

    fn categories(self) -> Vec<i32> {
        if self == Self::Root { (1..CATEGORIES.len() as i32).collect() } else { Vec::new() }
    }
}

fn list(members: Vec<i32>, len: usize, indices: Array<i32>) -> ToolResult {
    Ok(indices.fill(members.into_iter().take(len))?)
}

pub fn t_category_get_num(_: &Call, num_cat: Answer<i32>) -> ToolResult {
    answer(num_cat, CATEGORIES.len() as i32)
}

/// Nothing is loaded at run time, so the categories never change.
pub fn t_category_changed(_: &Call, update_number: Answer<i32>) -> ToolResult {
    answer(update_number, 0)
}

pub fn t_category_get_index(_: &Call, name: &BStr, cat_index: Answer<i32>) -> ToolResult {
    answer_index(cat_index, name, CATEGORIES.iter().map(|&(_, name, _)| Some(name)))
}

pub fn t_category_get_info(
    _: &Call,
    cat_index: i32,
    name: ToolText,
    desc: ToolText,
    num_cvars: Answer<i32>,
    num_pvars: Answer<i32>,
    num_categories: Answer<i32>,
) -> ToolResult {
    let &(category, title, description) = nth(&CATEGORIES, cat_index)?;
    answer_text(name, title)?;
    answer_text(desc, description)?;
    answer(num_cvars, category.cvars().len() as i32)?;
    answer(num_pvars, category.pvars().len() as i32)?;
    answer(num_categories, category.categories().len() as i32)
}

pub fn t_category_get_num_events(_: &Call, cat_index: i32, num_events: Answer<i32>) -> ToolResult {
    answer(num_events, Category::at(cat_index)?.events().len() as i32)
}

pub fn t_category_get_cvars(_: &Call, cat_index: i32, len: usize, indices: Array<i32>) -> ToolResult {
    list(Category::at(cat_index)?.cvars(), len, indices)
}

pub fn t_category_get_pvars(_: &Call, cat_index: i32, len: usize, indices: Array<i32>) -> ToolResult {
    list(Category::at(cat_index)?.pvars(), len, indices)
}

pub fn t_category_get_events(_: &Call, cat_index: i32, len: usize, indices: Array<i32>) -> ToolResult {
    list(Category::at(cat_index)?.events(), len, indices)
}

pub fn t_category_get_categories(_: &Call, cat_index: i32, len: usize, indices: Array<i32>) -> ToolResult {
    list(Category::at(cat_index)?.categories(), len, indices)
}
