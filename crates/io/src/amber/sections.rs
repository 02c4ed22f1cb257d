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
        // A scale factor, as in 1P5E16.8, changes no number that has an exponent. Nor does ES in place of E.
        let format = format
            .split_once(['P', 'p'])
            .filter(|(_, rest)| rest.contains(['E', 'e']))
            .map_or(&*format, |(_, rest)| rest.trim_start_matches(','));
        let (repeat, rest) = format.split_once(|c: char| c.is_ascii_alphabetic())?;
        let rest = rest.trim_start_matches(['S', 's']);
        let per_line = if repeat.is_empty() { 1 } else { repeat.parse::<u16>().ok()?.into() };
        let width = rest.split(['.', ',']).next()?.parse::<u16>().ok().filter(|&width| width > 0)?.into();
        Some(Self { per_line, is_text: format.contains(['a', 'A']), width })
    }
}

impl<'a> Sections<'a> {
    pub fn split(source: &'a Source) -> Result<Self> {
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
                } else if starts_with(line, "%COMMENT") && text[source.offset(section.body)..at].trim_end().is_empty() {
                    section.body = body;
                } else if section.layout.is_none() && !source.after(line).is_empty() {
                    return Err(source.expected(format!("%FORMAT or %COMMENT after %FLAG {}", section.name), line));
                }
            }
        }
        Ok(Self { source, list })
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
        // Unless labels touch or are blank, blanks part them, however the file was spaced.
        let words: Vec<&str> = self.body.split_whitespace().collect();
        if words.len() == count && words.iter().all(|word| word.len() <= width) {
            return Ok(words);
        }
        let mut labels = Vec::new();
        // A tab ends a field, as a line does.
        for line in fields::lines(self.body).flat_map(|line| line.split('\t')) {
            let (filled, padded) = (line.trim_end().chars().count(), line.chars().count());
            // Blank labels at the end of a line are real ones only while more are needed.
            let blank = (padded / width).min(per_line).min(count.saturating_sub(labels.len()));
            labels.extend(text_fields(line, width).take(filled.div_ceil(width).max(blank)));
        }
        self.counted(if labels.len() != count && words.len() == count { words } else { labels }, count)
    }

    /// Labels of which whole lines may be blank, and may have lost their blanks to an editor.
    pub fn sparse_labels(&self, count: usize) -> Result<Vec<&'a str>> {
        let Layout { per_line, width, .. } = self.layout()?;
        let (mut labels, mut is_sound) = (Vec::new(), !self.body.contains('\t'));
        for line in self.body.lines().skip(1) {
            let held = if line.ends_with(' ') { line.chars().count().div_ceil(width) } else { per_line };
            let held = held.min(per_line).min(count - labels.len());
            labels.extend(text_fields(line, width).take(held));
            is_sound &= line.trim_end().chars().count() <= held * width;
        }
        if is_sound && labels.len() == count { Ok(labels) } else { self.labels(count) }
    }
}

/// The fields of a line. As in Fortran, blank ones follow its end.
fn text_fields(mut line: &str, width: usize) -> impl Iterator<Item = &str> {
    std::iter::repeat_with(move || {
        let field;
        (field, line) = line.split_at(columns(line, 0..width).len());
        field.trim()
    })
}
