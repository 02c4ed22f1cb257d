//! Collects the nonbonded parameters of CHARMM parameter, topology and stream files, in the order given.

use std::collections::HashSet;

use super::script::{self, Block, SECTIONS, Statement, abbreviate};
use crate::error::Result;
use crate::fields::real;
use crate::source::Source;

/// The minimum of a potential as the files give it: a negative energy, and Rmin/2 for a type or Rmin for a pair.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Well {
    pub energy: f64,
    pub radius: f64,
}

/// A line of NONBONDED or NBFIX. Its first one or two words are types, which may hold wildcards.
pub struct Entry<'a> {
    pub statement: Statement<'a>,
    /// For ordinary pairs, and for 1-4 pairs.
    pub wells: [Well; 2],
}

/// A MASS line, which gives a type its number.
pub struct Mass<'a> {
    pub statement: Statement<'a>,
    pub block: Block,
    pub number: i64,
    pub mass: f64,
}

impl Mass<'_> {
    pub fn name(&self) -> &str {
        self.statement.word(2)
    }
}

#[derive(Default)]
pub struct Parameters<'a> {
    pub masses: Vec<Mass<'a>>,
    pub nonbonded: Vec<Entry<'a>>,
    pub nbfix: Vec<Entry<'a>>,
    /// Whether radii mix by their geometric mean.
    pub is_geometric: bool,
    nbxmod: Option<f64>,
    e14fac: Option<f64>,
    /// The names of EQUIVALENCE groups.
    groups: HashSet<String>,
    /// The keyword of the section being read.
    section: String,
    notices: Vec<String>,
}

pub fn read<'a>(files: &'a [Source], notices: &mut Vec<String>) -> Result<Parameters<'a>> {
    let mut parameters = Parameters::default();
    for file in files {
        script::run(file, notices, |block, statement| parameters.add(block, statement))?;
    }
    notices.append(&mut parameters.notices);
    Ok(parameters)
}

impl<'a> Parameters<'a> {
    pub fn nbxmod(&self) -> i32 {
        self.nbxmod.map_or(5, |value| value as i32)
    }

    pub fn e14fac(&self) -> f64 {
        self.e14fac.unwrap_or(1.0)
    }

    fn add(&mut self, block: Block, statement: Statement<'a>) -> Result<()> {
        let keyword = statement.keyword();
        if keyword == "MASS" {
            let (Ok(number), Some(mass)) = (statement.word(1).parse(), real(statement.word(3))) else {
                return Err(statement.malformed("MASS needs a number, a type and a mass"));
            };
            self.masses.push(Mass { statement, block, number, mass });
        } else if keyword == "END" {
            self.section.clear();
        } else if SECTIONS.contains(&keyword) && (block == Block::Parameters || keyword.starts_with('N')) {
            self.section = if keyword == "NBON" { "NONB" } else { keyword }.to_owned();
            if self.section == "NONB" {
                self.options(&statement)?;
            } else if self.section == "NBFI" && statement.words.len() > 1 {
                return Err(statement.unsupported("X-PLOR parameter files, or other values on the NBFIX line itself"));
            }
        } else if keyword != "PRIN" {
            match self.section.as_str() {
                // The options often run on to a second line without the hyphen that should join them.
                "NONB" if ["CUTN", "CTOF", "CTON", "NBXM", "E14F", "WMIN"].contains(&keyword) => {
                    self.options(&statement)?
                }
                "NONB" => self.nonbonded.push(self.entry(statement, 1)?),
                "NBFI" => self.nbfix.push(self.entry(statement, 2)?),
                "EQUI" => drop(self.groups.insert(statement.word(0).to_owned())),
                _ => {}
            }
        }
        Ok(())
    }

    fn entry(&self, statement: Statement<'a>, types: usize) -> Result<Entry<'a>> {
        if let Some(group) = statement.words.iter().take(types).find(|&word| self.groups.contains(word)) {
            return Err(statement.unsupported(format!("EQUIVALENCE groups such as {group} in nonbonded parameters")));
        }
        let parse = |word: &String| {
            real(word).ok_or_else(|| statement.malformed(format!("expected a finite number, but found {word:?}")))
        };
        let values = statement.words.iter().skip(types).map(parse).collect::<Result<Vec<f64>>>()?;
        let wells = match (types, &values[..]) {
            (1, &[_, energy, radius]) | (2, &[energy, radius]) => [[energy, radius]; 2],
            (2, &[energy, radius, energy_14]) => [[energy, radius], [energy_14, radius]],
            (1, &[_, energy, radius, _, energy_14, radius_14]) | (2, &[energy, radius, energy_14, radius_14]) => {
                [[energy, radius], [energy_14, radius_14]]
            }
            _ => {
                let needs = ["NONBONDED needs a type and 3 or 6", "NBFIX needs two types and 2 to 4"][types - 1];
                let reason = format!("{needs} numbers, but this line has {}: it may be cut short", values.len());
                return Err(statement.malformed(reason));
            }
        };
        Ok(Entry { statement, wells: wells.map(|[energy, radius]| Well { energy, radius }) })
    }

    /// Reads the options of NONBONDED that define the force field. Cutoffs and switches are the caller's to set.
    fn options(&mut self, statement: &Statement) -> Result<()> {
        if statement.words.len() == 6 && statement.words[2..].iter().all(|word| real(word).is_some()) {
            return Err(statement.unsupported("X-PLOR parameter files"));
        }
        for (at, word) in statement.words.iter().enumerate() {
            let value =
                || real(statement.word(at + 1)).ok_or_else(|| statement.malformed(format!("{word} needs a number")));
            let setting = match abbreviate(word) {
                "NBXM" if value()?.abs() > 5.0 || value()?.fract() != 0.0 => {
                    return Err(statement.malformed("NBXMOD must be an integer from -5 to 5"));
                }
                "NBXM" => &mut self.nbxmod,
                "E14F" => &mut self.e14fac,
                rule @ ("GEOM" | "ARIT") => {
                    statement.check_certain()?;
                    self.is_geometric = rule == "GEOM";
                    continue;
                }
                option if option == "RDIE" || (option == "EPS" && value()? != 1.0) => {
                    self.notices.push(statement.notice(format!("{word} is ignored: the dielectric constant is 1")));
                    continue;
                }
                _ => continue,
            };
            let value = value()?;
            let earlier = setting.replace(value);
            if earlier != Some(value) {
                statement.check_certain()?;
                let notice =
                    |earlier| statement.notice(format!("{word} {value} replaces the earlier {earlier} for all atoms"));
                self.notices.extend(earlier.map(notice));
            }
        }
        Ok(())
    }
}
