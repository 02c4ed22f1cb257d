//! Finds why a selection is empty.

use super::error::{SelectionError, Span, shorten};
use super::plan::{Mask, Plan, keep};
use super::resolve::Resolver;
use super::syntax::{Class, Field, Node, NodeKind};

impl Resolver<'_> {
    /// Blames the first part that its labels alone leave empty, or else the whole. An unexpected grouping may be the
    /// real cause.
    pub fn why_empty(&mut self, root: &Node, groupings: &[String]) -> SelectionError {
        let (span, mut reason) = self.blame(root).unwrap_or_else(|| {
            let reason = if root.is_dynamic() { "the distances in this leave no atom" } else { "this selects no atom" };
            (root.span.clone(), reason.into())
        });
        if let Some(grouping) = groupings.first() {
            reason += &format!("; {grouping}");
        }
        SelectionError::new(self.text, &span, reason)
    }

    fn fixed(&mut self, node: &Node) -> Option<Mask> {
        if let Ok(Plan::Fixed(mask)) = self.plan(node) { Some(mask) } else { None }
    }

    /// `None` unless the node is empty in every frame.
    fn blame(&mut self, node: &Node) -> Option<(Span, String)> {
        let everything = vec![true; self.atoms.len()];
        match &node.kind {
            NodeKind::Within { sources: inner, .. } | NodeKind::Same(_, inner) => self.blame(inner),
            NodeKind::Or(parts) => parts.iter().map(|part| self.blame(part)).collect::<Option<Vec<_>>>()?.pop(),
            NodeKind::And(parts) => {
                parts.iter().find_map(|part| self.blame(part)).or_else(|| self.blame_overlap(parts))
            }
            _ if self.fixed(node)?.contains(&true) => None,
            _ => {
                let existing =
                    self.existing(node, &everything).map(|(what, values)| format!("; the {what} are {values}"));
                Some((node.span.clone(), format!("this selects no atom{}", existing.unwrap_or_default())))
            }
        }
    }

    /// The first part of an `and` that has nothing in common with those before it.
    fn blame_overlap(&mut self, parts: &[Node]) -> Option<(Span, String)> {
        let (mut left, mut earlier) = (vec![true; self.atoms.len()], Vec::new());
        for part in parts {
            let Some(mask) = self.fixed(part) else { continue };
            let common = keep(left.clone(), &mask, true);
            if !common.contains(&true) {
                let existing = self.existing(part, &left).map(|(what, values)| format!("; their {what} are {values}"));
                let (earlier, existing) = (shorten(&earlier.join(" and ")), existing.unwrap_or_default());
                return Some((part.span.clone(), format!("this selects none of the atoms of `{earlier}`{existing}")));
            }
            left = common;
            earlier.push(&self.text[part.span.clone()]);
        }
        None
    }

    /// The field that a node tests, and the values that it has among some atoms.
    fn existing(&mut self, node: &Node, among: &Mask) -> Option<(&'static str, String)> {
        let (field, wanted) = match &node.kind {
            NodeKind::Match(field, values) => (*field, &self.text[values[0].span.clone()]),
            NodeKind::Class(Class::All | Class::None) => return None,
            NodeKind::Class(Class::Hydrogen | Class::NotHydrogen) => (Field::Element, ""),
            NodeKind::Class(_) => (Field::ResidueName, ""),
            _ => return None,
        };
        let column = self.column(field, &node.span).ok().filter(|_| !self.atoms.is_empty())?;
        Some((field.plural(), column.describe(among, wanted)))
    }
}
