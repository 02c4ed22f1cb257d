//! Amber's topology file, and its CHAMBER variant for CHARMM force fields.

use molkern_core::{LennardJones, OneFour, Topology};

use super::sections::Sections;
use crate::error::Result;
use crate::fields::{real, starts_with};
use crate::labels::{self, Element, molecules};
use crate::lj_types::{self, Classes};
use crate::source::Source;
use crate::system::{Atom, ForceField, Periodicity, Structure, virtual_site_notice};

/// Charges are stored times the square root of the writing program's Coulomb constant.
const AMBER_CHARGE_UNIT: f64 = 18.2223;
const CHARMM_COULOMB_CONSTANT: f64 = 332.0716;
const OCTAHEDRON_ANGLE: f64 = 109.471;

/// Sections that mark a kind of force field for which fixed charges and 12-6 potentials would be wrong.
const FOREIGN_MODELS: &[(&str, &str)] = &[
    ("AMOEBA_FORCEFIELD", "the AMOEBA force field"),
    ("POL_GAUSS_FORCEFIELD", "polarisable Gaussian multipoles (pGM)"),
    ("LES_NTYP", "locally enhanced sampling (LES)"),
    ("EXPVDWMODEL_BETA", "exponential van der Waals terms"),
];

/// Sections that hold extra terms, which are harmless while they are all zero.
const FOREIGN_TERMS: &[(&str, &str)] = &[
    ("IPOL", "polarisable force fields (IPOL)"),
    ("LENNARD_JONES_CCOEF", "12-6-4 Lennard-Jones terms"),
    ("LENNARD_JONES_DVALUE", "pairwise 12-6-4 Lennard-Jones terms"),
];

pub fn read(source: &Source, notices: &mut Vec<String>) -> Result<Structure> {
    let sections = Sections::split(source)?;
    refuse_foreign_physics(source, &sections)?;
    let prmtop = Prmtop::new(source, sections)?;
    let atoms = prmtop.atoms(notices)?;
    let topology = prmtop.topology(&atoms)?;
    notices.extend(prmtop.check_extra_points(&atoms, &topology)?);
    let force_field = if prmtop.is_chamber { ForceField::Charmm } else { ForceField::Amber };
    Ok(Structure { topology, atoms, force_field, periodicity: prmtop.periodicity()? })
}

/// Reads only the atoms and the box, which any kind of force field has, and the charges if they are all its electrostatics.
pub fn labels(source: &Source, notices: &mut Vec<String>) -> Result<(Vec<Atom>, Vec<f64>, Periodicity)> {
    let prmtop = Prmtop::new(source, Sections::split(source)?)?;
    let atoms = prmtop.atoms(notices)?;
    let has_charges = prmtop.sections.get("CHARGE").is_some() && !has_foreign_electrostatics(&prmtop.sections);
    let charges = if has_charges { prmtop.charges()? } else { Vec::new() };
    Ok((atoms, charges, prmtop.periodicity()?))
}

fn has_foreign_electrostatics(sections: &Sections) -> bool {
    let switch = sections.get("IPOL").or(sections.get("POLARIZABILITY"));
    let values = switch.and_then(|section| section.values("a finite number", real).ok()).unwrap_or_default();
    values.iter().any(|&value| value != 0.0)
        || ["AMOEBA_FORCEFIELD", "POL_GAUSS_FORCEFIELD"].into_iter().any(|name| sections.get(name).is_some())
}

fn refuse_foreign_physics(source: &Source, sections: &Sections) -> Result<()> {
    for &(name, what) in FOREIGN_MODELS {
        if let Some(section) = sections.get(name) {
            return Err(source.unsupported_at(section.name, what));
        }
    }
    // Before IPOL existed, polarisabilities alone marked a polarisable force field.
    let polarisabilities = sections.get("IPOL").is_none().then_some(("POLARIZABILITY", "polarisable force fields"));
    for (name, what) in FOREIGN_TERMS.iter().copied().chain(polarisabilities) {
        if let Some(section) = sections.get(name)
            && section.values("a finite number", real)?.iter().any(|&value| value != 0.0)
        {
            return Err(source.unsupported_at(section.name, what));
        }
    }
    Ok(())
}

/// The entries of POINTERS that matter here.
struct Counts {
    atoms: usize,
    types: usize,
    /// With hydrogen, and without.
    dihedrals: [usize; 2],
    exclusions: usize,
    residues: usize,
    dihedral_types: usize,
    box_kind: usize,
    extra_points: usize,
}

impl Counts {
    fn read(sections: &Sections) -> Result<Self> {
        let section = sections.require("POINTERS")?;
        let values = section.values("a count", |word| word.parse::<i32>().ok().and_then(|n| n.try_into().ok()))?;
        if values.len() < 30 {
            return Err(section.malformed(format!("has {} values, not 30 or more: it is cut short", values.len())));
        }
        if values[0] == 0 {
            return Err(section.malformed("announces no atoms"));
        }
        Ok(Self {
            atoms: values[0],
            types: values[1],
            dihedrals: [values[6], values[14]],
            exclusions: values[10],
            residues: values[11],
            dihedral_types: values[17],
            box_kind: values[27],
            extra_points: values.get(30).copied().unwrap_or(0),
        })
    }

    fn type_pairs(&self) -> usize {
        self.types * (self.types + 1) / 2
    }

    /// The lengths of the sections that may come last.
    fn section_length(&self, name: &str) -> Option<usize> {
        match name {
            "TREE_CHAIN_CLASSIFICATION"
            | "JOIN_ARRAY"
            | "IROTAT"
            | "RADII"
            | "SCREEN"
            | "ATOMIC_NUMBER"
            | "POLARIZABILITY" => Some(self.atoms),
            "LENNARD_JONES_CCOEF" => Some(self.type_pairs()),
            "SOLVENT_POINTERS" => Some(3),
            "IPOL" | "RADIUS_SET" => Some(1),
            _ => None,
        }
    }
}

struct Prmtop<'a> {
    source: &'a Source,
    sections: Sections<'a>,
    counts: Counts,
    is_chamber: bool,
}

impl<'a> Prmtop<'a> {
    fn new(source: &'a Source, sections: Sections<'a>) -> Result<Self> {
        let counts = Counts::read(&sections)?;
        sections.check_end(|name| counts.section_length(name))?;
        let is_chamber = sections.get("CTITLE").or(sections.get("LENNARD_JONES_14_ACOEF")).is_some();
        Ok(Self { source, sections, counts, is_chamber })
    }

    fn atoms(&self, notices: &mut Vec<String>) -> Result<Vec<Atom>> {
        let Counts { atoms: count, residues, .. } = self.counts;
        let names = self.sections.require("ATOM_NAME")?.labels(count)?;
        let masses = self.sections.require("MASS")?.reals(count)?;
        let residue_names = self.sections.require("RESIDUE_LABEL")?.labels(residues)?;
        let pointers = self.sections.require("RESIDUE_POINTER")?;
        let mut starts = pointers.integers_in(1..=count, residues)?;
        if starts.first() != Some(&1) || !starts.is_sorted() {
            return Err(pointers.malformed("must start at 1 and rise"));
        }
        starts.push(count + 1);
        let type_names = self.sections.require("AMBER_ATOM_TYPE")?.labels(count)?;
        // Tools that know the original PDB file add its chains, and some leave out the solvent's.
        let chains = self.sections.get("RESIDUE_CHAINID").map(|section| section.sparse_labels(residues)).transpose();
        let chains =
            chains.inspect_err(|error| notices.push(format!("the chains are left out: {error}"))).ok().flatten();
        let numbers = ["ATOMIC_NUMBER", "AMOEBA_ATOMIC_NUMBER"].into_iter().find_map(|name| self.sections.get(name));
        let numbers = numbers.map(|section| section.integers(count)).transpose()?;
        let element = |atom: usize| Element::from_atomic_number(numbers.as_ref()?[atom].try_into().ok()?);
        let mut atoms = Vec::with_capacity(count);
        // A residue may be empty, and then has no index.
        let filled = starts.windows(2).enumerate().filter(|(_, bounds)| bounds[0] < bounds[1]);
        for (index, (residue, bounds)) in filled.enumerate() {
            atoms.extend((bounds[0] - 1..bounds[1] - 1).map(|atom| Atom {
                name: names[atom].to_owned(),
                type_name: type_names[atom].to_owned(),
                residue_name: residue_names[residue].to_owned(),
                residue_number: Some(residue as i64 + 1),
                residue_index: Some(index),
                chain: chains.as_ref().map_or("", |chains| chains[residue]).to_owned(),
                element: element(atom),
                mass: Some(masses[atom]),
                ..Atom::default()
            }));
        }
        labels::identify(&mut atoms);
        molecules::from_bonds(&mut atoms, &self.bonds()?);
        Ok(atoms)
    }

    fn bonds(&self) -> Result<Vec<[usize; 2]>> {
        let mut bonds = Vec::new();
        // AMOEBA files count atoms from one, where others store offsets into an array of coordinates.
        let lists =
            [("BONDS_INC_HYDROGEN", 3, 0), ("BONDS_WITHOUT_HYDROGEN", 3, 0), ("AMOEBA_REGULAR_BOND_LIST", 1, 1)];
        for (name, stride, first) in lists {
            let Some(section) = self.sections.get(name) else { continue };
            let values = section.values("an integer that is not negative", |word| word.parse::<usize>().ok())?;
            let (entries, []) = values.as_chunks() else {
                return Err(section.malformed("is cut short: a bond needs two atoms and a type"));
            };
            for (at, &[i, j, _]) in entries.iter().enumerate() {
                let atoms = [i, j].map(|value| (value / stride).wrapping_sub(first));
                if i % stride != 0 || j % stride != 0 || atoms.iter().any(|&atom| atom >= self.counts.atoms) {
                    return Err(section.malformed(format!("gives bond {} an atom that does not exist", at + 1)));
                }
                bonds.push(atoms);
            }
        }
        Ok(bonds)
    }

    fn charges(&self) -> Result<Vec<f64>> {
        let unit = if self.is_chamber { CHARMM_COULOMB_CONSTANT.sqrt() } else { AMBER_CHARGE_UNIT };
        Ok(self.sections.require("CHARGE")?.reals(self.counts.atoms)?.iter().map(|stored| stored / unit).collect())
    }

    fn topology(&self, atoms: &[Atom]) -> Result<Topology> {
        let charges = self.charges()?;
        let file_types = self.sections.require("ATOM_TYPE_INDEX")?.integers_in(1..=self.counts.types, atoms.len())?;
        let types = Classes::new(&file_types);
        let slots = self.table_slots(&types, &file_types, atoms)?;
        let lookup = |table: &[LennardJones], i: usize, j: usize| {
            slots[i * types.first.len() + j].map_or(LennardJones::default(), |slot| table[slot])
        };
        let table = self.table("LENNARD_JONES")?;
        let table_14 = if self.is_chamber { self.table("LENNARD_JONES_14")? } else { table.clone() };
        let one_four = self.one_four(|[i, j]| lookup(&table_14, types.of[i], types.of[j]))?;

        let builder = Topology::builder(charges).exclusions(self.exclusions()?).one_four(one_four);
        lj_types::assign(builder, &types, |i, j| lookup(&table, i, j))
            .and_then(|builder| builder.build())
            .map_err(|error| self.source.malformed(error))
    }

    fn table(&self, prefix: &str) -> Result<Vec<LennardJones>> {
        let column = |suffix| self.sections.require(&format!("{prefix}_{suffix}"))?.reals(self.counts.type_pairs());
        Ok(column("ACOEF")?.into_iter().zip(column("BCOEF")?).map(|(a, b)| LennardJones::new(a, b)).collect())
    }

    /// Where each pair of the types in use lies in the coefficient tables. A 10-12 term of zero lies nowhere.
    fn table_slots(&self, types: &Classes, file_types: &[usize], atoms: &[Atom]) -> Result<Vec<Option<usize>>> {
        let section = self.sections.require("NONBONDED_PARM_INDEX")?;
        let index = section.integers(self.counts.types * self.counts.types)?;
        let ten_twelve = |name| self.sections.get(name).map_or(Ok(Vec::new()), |s| s.values("a finite number", real));
        let ten_twelve = [ten_twelve("HBOND_ACOEF")?, ten_twelve("HBOND_BCOEF")?];
        let slot = |i: usize, j: usize| {
            let entry = index[(file_types[i] - 1) * self.counts.types + file_types[j] - 1];
            let slot = (entry.unsigned_abs() as usize).wrapping_sub(1);
            let pair = || format!("types {} and {}", atoms[i].type_name, atoms[j].type_name);
            match ten_twelve.each_ref().map(|column| column.get(slot).copied()) {
                _ if entry > 0 && slot < self.counts.type_pairs() => Ok(Some(slot)),
                [Some(0.0), Some(0.0)] if entry < 0 => Ok(None),
                [Some(_), Some(_)] if entry < 0 => {
                    Err(self.source.unsupported(format!("10-12 hydrogen-bond terms, which {} have", pair())))
                }
                _ => Err(section.malformed(format!("gives {} the entry {entry}, which is out of range", pair()))),
            }
        };
        let symmetric_slot = |i: usize, j: usize| match (slot(i, j)?, slot(j, i)?) {
            (one, other) if one == other => Ok(one),
            _ => Err(section.malformed("is not symmetric")),
        };
        types.first.iter().flat_map(|&i| types.first.iter().map(move |&j| symmetric_slot(i, j))).collect()
    }

    fn exclusions(&self) -> Result<Vec<[usize; 2]>> {
        let Counts { atoms, exclusions, .. } = self.counts;
        let section = self.sections.require("NUMBER_EXCLUDED_ATOMS")?;
        let lengths = section.integers_in(0..=exclusions, atoms)?;
        let partners = self.sections.require("EXCLUDED_ATOMS_LIST")?.integers_in(0..=atoms, exclusions)?;
        let total: usize = lengths.iter().sum();
        if total != exclusions {
            return Err(section.malformed(format!("adds up to {total}, but the list has {exclusions} entries")));
        }
        let owners = lengths.iter().enumerate().flat_map(|(atom, &length)| std::iter::repeat_n(atom, length));
        // An atom that excludes no other has a single entry of zero.
        Ok(owners
            .zip(partners)
            .filter(|&(_, partner)| partner > 0)
            .map(|(atom, partner)| [atom, partner - 1])
            .collect())
    }

    fn one_four(&self, potential: impl Fn([usize; 2]) -> LennardJones) -> Result<Vec<OneFour>> {
        let kinds = self.counts.dihedral_types;
        let divisors = |name| self.sections.get(name).map(|section| section.reals(kinds)).transpose();
        let (scee, scnb) = (divisors("SCEE_SCALE_FACTOR")?, divisors("SCNB_SCALE_FACTOR")?);
        let (default_scee, default_scnb) = if self.is_chamber { (1.0, 1.0) } else { (1.2, 2.0) };
        let mut pairs = Vec::new();
        for (name, count) in ["DIHEDRALS_INC_HYDROGEN", "DIHEDRALS_WITHOUT_HYDROGEN"].iter().zip(self.counts.dihedrals)
        {
            let section = self.sections.require(name)?;
            for (at, &[i, _, k, l, kind]) in section.integers(5 * count)?.as_chunks().0.iter().enumerate() {
                // A negative third atom marks a pair that is counted elsewhere, and a negative fourth an improper.
                if k < 0 || l < 0 {
                    continue;
                }
                let fail = |reason: &str| section.malformed(format!("gives dihedral {} {reason}", at + 1));
                // Atoms are stored as offsets into an array of coordinates.
                let offsets = [i, l].map(|offset| offset.unsigned_abs() as usize);
                if offsets.iter().any(|offset| offset % 3 != 0 || offset / 3 >= self.counts.atoms) {
                    return Err(fail("an atom that does not exist"));
                }
                let kind = (kind as usize).wrapping_sub(1);
                if kind >= kinds {
                    return Err(fail("a type that does not exist"));
                }
                let scee = scee.as_ref().map_or(default_scee, |divisors| divisors[kind]);
                let scnb = scnb.as_ref().map_or(default_scnb, |divisors| divisors[kind]);
                if scee <= 0.0 || scnb <= 0.0 {
                    return Err(fail(&format!("a 1-4 pair to divide by SCEE {scee} and SCNB {scnb}")));
                }
                let atoms = offsets.map(|offset| offset / 3);
                let LennardJones { a, b, .. } = potential(atoms);
                pairs.push(OneFour::new(atoms, 1.0 / scee, LennardJones::new(a / scnb, b / scnb)));
            }
        }
        Ok(pairs)
    }

    /// Amber rebuilds the 1-4 pairs around an extra point, so the file's own lists hold only where there are none.
    fn check_extra_points(&self, atoms: &[Atom], topology: &Topology) -> Result<Option<String>> {
        let is_extra = |atom: &Atom| {
            starts_with(&atom.type_name, "EP") || (self.counts.extra_points > 0 && atom.mass == Some(0.0))
        };
        let count = atoms.iter().filter(|atom| is_extra(atom)).count();
        if count == 0 {
            return Ok(None);
        }
        let mut in_pair = vec![false; atoms.len()];
        topology.one_four().iter().flat_map(|pair| pair.atoms).for_each(|atom| in_pair[atom] = true);
        let mut neighbors = topology.exclusions().iter().flat_map(|&[i, j]| [[i, j], [j, i]]);
        if let Some([point, _]) = neighbors.find(|&[point, other]| in_pair[other] && is_extra(&atoms[point])) {
            let what = format!("extra points in molecules with 1-4 pairs, such as {}", atoms[point]);
            return Err(self.source.unsupported(what));
        }
        Ok(Some(self.source.notice(virtual_site_notice(count, "extra points"))))
    }

    fn periodicity(&self) -> Result<Periodicity> {
        if self.counts.box_kind == 0 {
            return Ok(Periodicity::Open);
        }
        let Some(section) = self.sections.get("BOX_DIMENSIONS") else { return Ok(Periodicity::Periodic(None)) };
        let values = section.reals(4)?;
        let (beta, lengths) = (values[0], [values[1], values[2], values[3]]);
        // Only β is stored, which leaves the other angles open except in these two shapes.
        let is_known = (beta == 90.0 && self.counts.box_kind == 1) || (beta - OCTAHEDRON_ANGLE).abs() < 0.01;
        Ok(Periodicity::Periodic(self.source.cell(section.name, lengths, [beta; 3]).ok().filter(|_| is_known)))
    }
}
