//! Matches a selection against the atoms' labels, and notes what may surprise its writer.

use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;

use super::column::{Column, Values, list};
use super::error::{Result, SelectionError, Span, shorten};
use super::plan::{Mask, Plan, group_count};
use super::syntax::{Class, Field, Node, NodeKind};
use super::values::{Test, Value};
use crate::{Atom, Element, ResidueKind, unknown_elements};

/// Nobody reads more, and each is compared with those before it.
const MAX_NOTICES: usize = 100;

pub(super) struct Resolver<'a> {
    pub text: &'a str,
    pub atoms: &'a [Atom],
    pub notices: Vec<String>,
    columns: HashMap<Field, Rc<Column<'a>>>,
}

impl<'a> Resolver<'a> {
    pub fn new(text: &'a str, atoms: &'a [Atom]) -> Self {
        Self { text, atoms, notices: Vec::new(), columns: HashMap::new() }
    }

    /// Whatever measures no distance comes out as [`Plan::Fixed`].
    pub fn plan(&mut self, node: &Node) -> Result<Plan> {
        let plan = match &node.kind {
            NodeKind::Class(class) => Plan::Fixed(self.class(*class, &node.span)?),
            NodeKind::Match(field, values) => Plan::Fixed(self.matching(*field, values, &node.span)?),
            NodeKind::Not(inner) if matches!(inner.kind, NodeKind::Class(Class::Hydrogen)) => {
                Plan::Fixed(self.class(Class::NotHydrogen, &node.span)?)
            }
            NodeKind::Not(inner) => Plan::Not(Box::new(self.plan(inner)?)),
            NodeKind::And(parts) => self.chain(parts, Plan::And)?,
            NodeKind::Or(parts) => self.chain(parts, Plan::Or)?,
            &NodeKind::Within { distance, keep_sources, ref sources } => {
                Plan::Within { distance, keep_sources, sources: Box::new(self.plan(sources)?) }
            }
            NodeKind::Same(field, inner) => {
                Plan::Same(self.column(*field, &node.span)?.groups.clone(), Box::new(self.plan(inner)?))
            }
        };
        Ok(if node.is_dynamic() { plan } else { self.fix(plan) })
    }

    fn fix(&self, plan: Plan) -> Plan {
        Plan::Fixed(plan.filter(vec![true; self.atoms.len()], &[], None))
    }

    /// Merges the fixed parts into one, and puts it first, so that it spares the others most atoms.
    fn chain(&mut self, parts: &[Node], join: fn(Vec<Plan>) -> Plan) -> Result<Plan> {
        let (mut fixed, mut dynamic) = (None, Vec::new());
        for part in parts {
            match self.plan(part)? {
                plan @ Plan::Fixed(_) => fixed = Some(self.fix(join(fixed.into_iter().chain([plan]).collect()))),
                plan => dynamic.push(plan),
            }
        }
        Ok(join(fixed.into_iter().chain(dynamic).collect()))
    }

    fn notice(&mut self, notice: String) {
        if self.notices.len() <= MAX_NOTICES && !self.notices.contains(&notice) {
            let is_last = self.notices.len() == MAX_NOTICES;
            self.notices.push(if is_last { "further notices are left out".into() } else { notice });
        }
    }

    fn quote(&self, span: &Span) -> String {
        shorten(&self.text[span.clone()])
    }

    pub fn column(&mut self, field: Field, span: &Span) -> Result<Rc<Column<'a>>> {
        if let Some(column) = self.columns.get(&field) {
            return Ok(column.clone());
        }
        let column = Rc::new(Column::new(field, self.atoms).ok_or_else(|| self.no_data(field, span))?);
        self.columns.insert(field, column.clone());
        if field == Field::Element {
            unknown_elements(self.atoms).into_iter().for_each(|notice| self.notice(notice));
        }
        if field == Field::Molecule && self.atoms.iter().any(|atom| atom.molecule_is_guessed) {
            self.notice("the files have no bonds, so molecules are guessed from residues and chains".into());
        }
        Ok(column)
    }

    fn no_data(&self, field: Field, span: &Span) -> SelectionError {
        let known = [
            (Field::Name, "name"),
            (Field::Type, "type"),
            (Field::Element, "element"),
            (Field::ResidueName, "resname"),
            (Field::ResidueId, "resid"),
            (Field::Chain, "chain"),
            (Field::Segment, "segid"),
        ];
        let known: Vec<_> = known.into_iter().filter(|pair| Column::new(pair.0, self.atoms).is_some()).collect();
        let advice = match known.iter().map(|pair| pair.1).collect::<Vec<_>>().join(", ") {
            keywords if keywords.is_empty() => "add a topology or a structure file, or select by index".into(),
            keywords => format!("select by {keywords} or index"),
        };
        SelectionError::new(self.text, span, format!("the files give no {}; {advice}", field.plural()))
    }

    fn class(&mut self, class: Class, span: &Span) -> Result<Mask> {
        let is_hydrogen = |atom: &Atom| atom.element == Some(Element::HYDROGEN);
        let test = |atom: &Atom| match class {
            Class::All => true,
            Class::None => false,
            Class::Protein => atom.residue_kind == ResidueKind::Protein,
            Class::Backbone => atom.is_backbone(),
            Class::Nucleic => atom.residue_kind == ResidueKind::Nucleic,
            Class::Water => atom.residue_kind == ResidueKind::Water,
            Class::Ion => atom.residue_kind == ResidueKind::Ion,
            Class::Hydrogen => is_hydrogen(atom),
            Class::NotHydrogen => !is_hydrogen(atom),
        };
        let mask: Mask = self.atoms.iter().map(test).collect();
        match class {
            Class::All | Class::None => {}
            Class::Hydrogen | Class::NotHydrogen => drop(self.column(Field::Element, span)?),
            _ if mask.contains(&true) => {}
            _ => {
                let names = self.column(Field::ResidueName, span)?.describe(&vec![true; mask.len()], "");
                self.notice(format!("`{}` matches no atom; the residue names are {names}", self.quote(span)));
            }
        }
        let is_site = |atom: &&Atom| atom.element.is_none() && atom.residue_kind == ResidueKind::Water;
        if let Some(site) = self.atoms.iter().filter(|_| class == Class::NotHydrogen).find(is_site) {
            self.notice(format!("`{}` includes water's virtual sites, such as {site}", self.quote(span)));
        }
        if class == Class::Backbone && self.atoms.iter().any(|atom| atom.residue_kind == ResidueKind::Nucleic) {
            self.notice("`backbone` is that of proteins only, and leaves out the nucleic acids".into());
        }
        Ok(mask)
    }

    fn matching(&mut self, field: Field, values: &[Value], span: &Span) -> Result<Mask> {
        let column = self.column(field, span)?;
        // How far the ranges that start at each group reach, so that their lengths and overlaps cost nothing.
        let (mut reach, mut unmatched) = (vec![0; group_count(&column.groups)], Vec::new());
        for value in values {
            let groups = column.passing(&value.test);
            if groups.is_empty() {
                if matches!(value.test, Test::ExactUnlikeVmd(_)) && !self.atoms.is_empty() {
                    let reason = "no atom has exactly this value, and quotes hold no regular expression here; write \
                                  wildcards without quotes, as in H*";
                    return Err(SelectionError::new(self.text, &value.span, reason));
                }
                unmatched.push(format!("`{}`", self.quote(&value.span)));
            }
            self.note_surplus(&column.values, value, &groups);
            groups.into_iter().for_each(|range| reach[range.start] = range.end.max(reach[range.start]));
        }
        (1..reach.len()).for_each(|group| reach[group] = reach[group].max(reach[group - 1]));
        if !unmatched.is_empty() {
            self.notice(format!("none of the {} matches {}", field.plural(), list(unmatched)));
        }
        Ok(column.groups.iter().map(|&group| group < reach[group]).collect())
    }

    /// Notes a value that matches more than it could be meant to.
    fn note_surplus(&mut self, all: &Values, value: &Value, groups: &[Range<usize>]) {
        let written = self.quote(&value.span);
        match (all, &value.test) {
            (Values::Names(names), Test::Wildcard(_)) if groups.len() > 1 && names.contains(&written.as_str()) => {
                let matches = list(groups.iter().map(|range| shorten(names[range.start])).collect());
                self.notice(format!("`{written}` is a wildcard and matches {matches}; '{written}' is that name alone"));
            }
            (Values::ResidueNumbers(numbers), Test::Range(_, high)) if high.insertion.is_none() => {
                let passing = &numbers[groups.first().cloned().unwrap_or_default()];
                let at_end = passing[passing.partition_point(|n| n.is_none_or(|n| n.value < high.value))..].iter();
                let inserted: Vec<_> =
                    at_end.flatten().filter_map(|n| Some(format!("{}{}", n.value, n.insertion?))).collect();
                if !inserted.is_empty() {
                    let (inserted, number) = (list(inserted), high.value);
                    self.notice(format!("`{written}` includes {inserted}; '{number}' is that residue alone"));
                }
            }
            _ => {}
        }
    }
}
