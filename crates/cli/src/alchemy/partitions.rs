//! The atoms that appear and vanish.

use anyhow::{Context, Result, ensure};
use molkern::Alchemy;
use molkern::io::{Frame, Run, Selection};
use serde_json::json;

use super::options::APPEAR;
use crate::console::counted;
use crate::members::{self, Members};
use crate::report::{self, Report};

#[derive(Clone)]
pub struct Partitions<'a> {
    members: Vec<Members<'a>>,
    /// The atoms of each in the first frame.
    atoms: Vec<Vec<usize>>,
}

impl<'a> Partitions<'a> {
    pub fn new(selections: &'a [(&'static str, Selection)], run: &'a Run, first: &Frame) -> Result<Self> {
        let select = |(option, selection): &'a (&'static str, Selection)| {
            let mut members = Members::new(option, selection, run)?;
            members.advance(first)?;
            if members.current.is_empty() {
                return Err(selection.why_empty(run.atoms())).context(format!("frame {}, {option}", first.index));
            }
            Ok(members)
        };
        let members = selections.iter().map(select).collect::<Result<Vec<_>>>()?;
        members::owners(&members, run.atoms(), first.index)?;
        Ok(Self { atoms: members.iter().map(|members| members.current.clone()).collect(), members })
    }

    pub fn add_to(&self, alchemy: Alchemy) -> Alchemy {
        self.members.iter().fold(alchemy, |alchemy, members| {
            let atoms = members.current.iter().copied();
            if members.option == APPEAR { alchemy.appearing(atoms) } else { alchemy.vanishing(atoms) }
        })
    }

    /// Frames that perturb different atoms belong to no one free energy.
    pub fn check(&mut self, frame: &Frame) -> Result<()> {
        for (members, atoms) in self.members.iter_mut().zip(&self.atoms) {
            members.advance(frame)?;
            let Members { option, selection, current, .. } = members;
            ensure!(
                current == atoms,
                "{option} `{selection}` has other atoms in frame {} than in the first; select by name or index",
                frame.index
            );
        }
        Ok(())
    }

    pub fn describe(&self, report: &mut Report, charges: &[f64]) {
        (report.json["appearing_atoms"], report.json["vanishing_atoms"]) = (json!(0), json!(0));
        for Members { option, selection, current, .. } in &self.members {
            let (label, key) =
                if *option == APPEAR { ("Appears", "appearing_atoms") } else { ("Vanishes", "vanishing_atoms") };
            let charge = report::describe_charge(current.iter().map(|&atom| charges[atom]).sum());
            report.labelled(label, format!("{selection}; {}, {charge}", counted(current.len(), "atom")));
            report.json[key] = json!(current.len());
        }
    }
}
