//! Printing once what many ranks have in common.
//!
//! Each rank's sentence is a row of words and numbers. Rows with the same words are one group if their numbers are
//! the same too, or are related in the same way to each rank's own, as in a ring.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::fmt::{self, Write};

/// How many ranks must follow a rule before it is taken for one.
const PATTERN: usize = 3;

/// Where there is too much to print, how many groups with the same words are kept apart.
const VARIANTS: usize = 3;

/// The most items in a list of ranks.
const LISTED: usize = 8;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Piece {
    Words(String),
    /// A verb's forms for one rank and for several.
    Verb(&'static str, &'static str),
    /// With the size of the job, if it is a rank there.
    Number(u32, Option<u32>),
    /// A detail that is left out unless a whole group has it.
    Optional(String),
}

pub struct Row {
    pub job: u32,
    pub rank: u32,
    pub pieces: Vec<Piece>,
}

/// How a number follows from a rank's own. Of two that are equally common, the first is chosen.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Rule {
    Is(u32),
    Plus(i64),
    Xor(u32),
    Varies,
}

impl Rule {
    fn candidates(rank: u32, number: u32, size: Option<u32>) -> [Self; 3] {
        let distance = i64::from(number) - i64::from(rank);
        let nearest = |size: i64| (distance + (size - 1) / 2).rem_euclid(size) - (size - 1) / 2;
        let distance = size.map_or(distance, |size| nearest(size.into()));
        [Self::Is(number), Self::Plus(distance), Self::Xor(number ^ rank)]
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Is(number) => write!(f, "{number}"),
            Self::Plus(0) => write!(f, "r"),
            Self::Plus(distance) => write!(f, "r{distance:+}"),
            Self::Xor(mask) => write!(f, "r^{mask}"),
            Self::Varies => write!(f, "*"),
        }
    }
}

impl Row {
    fn words(&self) -> (u32, Vec<Piece>) {
        let blank = |piece: &Piece| match piece {
            Piece::Number(..) => Piece::Number(0, None),
            Piece::Optional(_) => Piece::Optional(String::new()),
            piece => piece.clone(),
        };
        (self.job, self.pieces.iter().map(blank).collect())
    }

    fn candidates(&self) -> impl Iterator<Item = (usize, [Rule; 3])> {
        let candidates = |piece: &Piece| match *piece {
            Piece::Number(number, size) => Some(Rule::candidates(self.rank, number, size)),
            _ => None,
        };
        self.pieces.iter().filter_map(candidates).enumerate()
    }
}

/// Rows that are printed as one, in the order of their ranks.
pub struct Group<'a> {
    rows: Vec<&'a Row>,
    /// One for each number.
    rules: Vec<Rule>,
}

/// The groups, in the order of their first ranks. If `is_terse`, rare variants of a sentence are merged.
pub fn group(rows: &[Row], is_terse: bool) -> Vec<Group<'_>> {
    let mut alike: BTreeMap<_, Vec<&Row>> = BTreeMap::new();
    rows.iter().for_each(|row| alike.entry(row.words()).or_default().push(row));
    let mut groups: Vec<Group> = Vec::new();
    for mut variants in alike.into_values().map(variants) {
        if is_terse && variants.len() > VARIANTS + 1 {
            variants.sort_by_key(|group| Reverse(group.len()));
            let rare = variants.drain(VARIANTS..).reduce(Group::merge);
            variants.extend(rare);
        }
        groups.extend(variants);
    }
    groups.iter_mut().for_each(|group| group.rows.sort_by_key(|row| row.rank));
    groups.sort_by_key(|group| (group.rows[0].job, group.rows[0].rank));
    groups
}

/// Parts rows with the same words by the rules that their numbers follow.
fn variants(rows: Vec<&Row>) -> Vec<Group<'_>> {
    let mut counts: HashMap<(usize, Rule), usize> = HashMap::new();
    for (column, rules) in rows.iter().flat_map(|row| row.candidates()) {
        rules.into_iter().for_each(|rule| *counts.entry((column, rule)).or_default() += 1);
    }
    let commonest = |(column, rules): (usize, [Rule; 3])| {
        let patterns = rules.into_iter().filter(|&rule| counts[&(column, rule)] >= PATTERN);
        patterns.min_by_key(|&rule| Reverse(counts[&(column, rule)])).unwrap_or(rules[0])
    };
    let mut groups: BTreeMap<Vec<Rule>, Vec<&Row>> = BTreeMap::new();
    rows.iter()
        .for_each(|row| groups.entry(row.candidates().map(commonest).collect()).or_default().push(row));
    let mut groups: Vec<Group> = groups.into_iter().map(|(rules, rows)| Group { rows, rules }).collect();
    for lone in groups.iter_mut().filter(|group| group.len() == 1) {
        lone.rules = lone.rows[0].candidates().map(|(_, [plain, ..])| plain).collect();
    }
    groups
}

impl Group<'_> {
    fn merge(mut self, other: Self) -> Self {
        self.rows.extend(other.rows);
        self.rules.iter_mut().zip(other.rules).filter(|it| *it.0 != it.1).for_each(|it| *it.0 = Rule::Varies);
        self
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    /// Whether it is printed with an `r`, and whether with a `*`.
    pub fn symbols(&self) -> [bool; 2] {
        let is_relative = |rule: &Rule| matches!(rule, Rule::Plus(_) | Rule::Xor(_));
        [self.rules.iter().any(is_relative), self.rules.contains(&Rule::Varies)]
    }
}

impl fmt::Display for Group<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut ranks: Vec<u32> = self.rows.iter().map(|row| row.rank).collect();
        ranks.dedup();
        f.write_str(&list(&ranks))?;
        let mut rules = self.rules.iter();
        self.rows[0].pieces.iter().enumerate().try_for_each(|(place, piece)| match piece {
            Piece::Optional(_) if self.rows.iter().any(|row| row.pieces[place] != *piece) => Ok(()),
            Piece::Words(words) | Piece::Optional(words) => f.write_str(words),
            Piece::Verb(one, several) => f.write_str(if ranks.len() == 1 { one } else { several }),
            Piece::Number(..) => rules.next().expect("each number has a rule").fmt(f),
        })
    }
}

/// Such as `rank 3`, or `ranks 0-3, 8, 10, ..., 20`.
pub fn list(ranks: &[u32]) -> String {
    let (mut text, mut rest) = (String::from(if ranks.len() == 1 { "rank" } else { "ranks" }), ranks);
    for separator in [" "].into_iter().chain([", "; LISTED - 1]) {
        let Some(&first) = rest.first() else { break };
        let stride = rest.get(1).map_or(0, |second| second.wrapping_sub(first));
        let run = 1 + rest.windows(2).take_while(|pair| pair[1].wrapping_sub(pair[0]) == stride).count();
        let (item, len) = match (stride, run) {
            (1, 2..) => (format!("{first}-{}", rest[run - 1]), run),
            (_, 5..) => (format!("{first}, {}, ..., {}", rest[1], rest[run - 1]), run),
            _ => (first.to_string(), 1),
        };
        text.extend([separator, &item]);
        rest = &rest[len..];
    }
    if !rest.is_empty() {
        _ = write!(text, " and {} more", rest.len());
    }
    text
}
