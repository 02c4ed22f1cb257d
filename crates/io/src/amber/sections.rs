//! The `%FLAG` sections of a prmtop, each parsed only when it is asked for.

use std::ops::RangeInclusive;

use crate::error::{Error, Result};
use crate::fields::{self, columns, real, starts_with};
use crate::source::Source;

pub struct Sections<'a> {
    source: &'a Source,
    list: Vec<Section<'a>>,
}

#[derive(Clone, Copy)]
pub struct Section<'a> {
    source: &'a Source,
    pub name: &'a str,
    layout: Option<Layout>,
    body: &'a str,
}

/// A Fortran format such as `5E16.8`.
#[derive(Clone, Copy)]
struct Layout {
    per_line: usize,
    is_text: bool,
    width: usize,
}

impl Layout {
    fn parse(format: &str) -> Option<Self> {
        let format: String = format.chars().filter(|&c| !(c == '(' || c == ')' || c.is_whitespace())).collect();
        let (repeat, rest) = format.split_once(|c: char| c.is_ascii_alphabetic())?;
        let per_line = if repeat.is_empty() { 1 } else { repeat.parse::<u16>().ok()?.into() };
        let width = rest.split(['.', ',']).next()?.parse::<u16>().ok().filter(|&width| width > 0)?.into();
        Some(Self { per_line, is_text: format.contains(['a', 'A']), width })
    }
}

impl<'a> Sections<'a> {
    pub fn split(source: &'a Source) -> Self {
        let text = source.text.as_str();
        let mut list: Vec<Section> = Vec::new();
        let starts_line =
            |&at: &usize| matches!(text[..at].trim_end_matches([' ', '\t']).bytes().last(), None | Some(b'\n'));
        for at in text.match_indices('%').map(|(at, _)| at).filter(starts_line) {
            let line = text[at..].lines().next().unwrap_or_default();
            let body = source.after(line);
            if starts_with(line, "%FLAG") {
                if let Some(previous) = list.last_mut() {
                    previous.body = &text[source.offset(previous.body)..at];
                }
                list.push(Section { source, name: line["%FLAG".len()..].trim(), layout: None, body });
            } else if let Some(section) = list.last_mut() {
                if starts_with(line, "%FORMAT") && line.contains(')') {
                    section.layout = Layout::parse(&line["%FORMAT".len()..]);
                    section.body = body;
                } else if starts_with(line, "%COMMENT") && text[source.offset(section.body)..at].trim().is_empty() {
                    section.body = body;
                }
            }
        }
        Self { source, list }
    }

    pub fn get(&self, name: &str) -> Option<Section<'a>> {
        self.list.iter().find(|section| section.name.eq_ignore_ascii_case(name)).copied()
    }

    pub fn require(&self, name: &str) -> Result<Section<'a>> {
        self.get(name)
            .ok_or_else(|| self.source.malformed(format!("%FLAG {name} is missing: the file may be cut short")))
    }

    /// Fails if the file stops inside its last section, whose length `expected` may know from its name.
    ///
    /// That section may be of no use, but one that changes the energy could have followed it.
    pub fn check_end(&self, expected: impl Fn(&str) -> Option<usize>) -> Result<()> {
        let Some(last) = self.list.last() else { return Ok(()) };
        let cut = || self.source.malformed_at(self.source.open_line(), "the file is cut short in a section's heading");
        if last.body.is_empty() || self.source.open_line().starts_with('%') {
            return Err(cut());
        }
        let layout = last.layout.ok_or_else(cut)?;
        if !layout.is_text {
            self.source.check_last_field(layout.width)?;
        }
        match expected(&last.name.to_ascii_uppercase()) {
            Some(count) if layout.is_text => last.labels(count).map(drop),
            Some(count) => last.check_count(fields::numbers(last.body, layout.width).count().min(count), count),
            None => Ok(()),
        }
    }
}

impl<'a> Section<'a> {
    pub fn malformed(&self, reason: impl std::fmt::Display) -> Error {
        self.source.malformed_at(self.name, format!("%FLAG {} {reason}", self.name))
    }

    fn layout(&self) -> Result<Layout> {
        self.layout.ok_or_else(|| self.malformed("has no usable %FORMAT line: the file may be cut short"))
    }

    fn check_count(&self, found: usize, expected: usize) -> Result<()> {
        if found == expected {
            return Ok(());
        }
        let cause = if found < expected { "the file is cut short, or a count is wrong" } else { "a count is wrong" };
        Err(self.malformed(format!("has {found} values, but should have {expected}: {cause}")))
    }

    /// Every value. Storage grows with what the file holds, and never with what it announces.
    pub fn values<T>(&self, what: &str, parse: impl Fn(&str) -> Option<T>) -> Result<Vec<T>> {
        let value = |word| parse(word).ok_or_else(|| self.source.expected(format!("{what} in {}", self.name), word));
        fields::numbers(self.body, self.layout()?.width).map(value).collect()
    }

    fn counted<T>(&self, values: Vec<T>, count: usize) -> Result<Vec<T>> {
        self.check_count(values.len(), count).map(|()| values)
    }

    pub fn reals(&self, count: usize) -> Result<Vec<f64>> {
        self.counted(self.values("a finite number", real)?, count)
    }

    pub fn integers(&self, count: usize) -> Result<Vec<i32>> {
        self.counted(self.values("an integer", |word| word.parse().ok())?, count)
    }

    pub fn integers_in(&self, range: RangeInclusive<usize>, count: usize) -> Result<Vec<usize>> {
        let what = format!("an integer from {} to {}", range.start(), range.end());
        self.counted(self.values(&what, |word| word.parse().ok().filter(|value| range.contains(value)))?, count)
    }

    pub fn labels(&self, count: usize) -> Result<Vec<&'a str>> {
        let Layout { per_line, width, .. } = self.layout()?;
        let mut labels = Vec::new();
        for line in fields::lines(self.body) {
            let (filled, padded) = (line.trim_end().chars().count(), line.chars().count());
            // Blank labels at the end of a line are real ones only while more are needed.
            let blank = (padded / width).min(per_line).min(count.saturating_sub(labels.len()));
            let fields = 0..filled.div_ceil(width).max(blank);
            labels.extend(fields.map(|k| columns(line, k * width..(k + 1) * width).trim()));
        }
        if labels.len() != count && self.body.split_whitespace().count() == count {
            return Ok(self.body.split_whitespace().collect());
        }
        self.counted(labels, count)
    }
}
