//! Notices of results that may mislead. Each kind is given once in a run.

use molkern::io::{Atom, Frame, ResidueKind};
use molkern::{Grid, ResolvedSurfaceSettings, TriangleMesh};
use molkern_core::vector::{dot, sub};

use super::radii::is_virtual_site;
use super::record::Record;

/// The longest step, in Å, from one atom of a molecule to the next: that of a trace of α-carbons.
const LONGEST_BOND: f64 = 4.0;
/// A vertex stays this share of the spacing from the grid's points, so f32 that is any coarser can merge two.
const LEAST_VERTEX_GAP: f64 = 1.0 / 1024.0;
/// An atom of this many spacings reaches 6e7 points at the default cutoff.
const WIDE_RADIUS: f64 = 50.0;

/// Outside water, a site is often known by its name alone. `radii` are the selected atoms'.
pub fn sites(atoms: &[Atom], selected: &[usize], radii: &[f64]) -> Option<String> {
    let bare = selected.iter().zip(radii).filter(|(_, radius)| **radius == 0.0).map(|(&atom, _)| &atoms[atom]);
    let site = bare.filter(|atom| atom.residue_kind != ResidueKind::Water).find(|atom| is_virtual_site(atom))?;
    Some(format!("atoms such as {site} are taken for virtual sites, and add nothing; --radius gives them a radius"))
}

/// Picometres for Å would otherwise look like a hang.
pub fn wide(radii: &[f64], settings: &ResolvedSurfaceSettings) -> Option<String> {
    let largest = settings.radius_scale * radii.iter().copied().fold(0.0, f64::max);
    (largest > WIDE_RADIUS * settings.spacing).then(|| {
        let spacing = settings.spacing;
        format!("the spacing of {spacing} Å is very fine for a scaled radius of {largest:.2} Å, so this may take long")
    })
}

/// One such atom stretches an automatic grid to 10¹² points.
pub fn unplaced(frame: &Frame, atoms: &[Atom], selected: &[usize]) -> Option<String> {
    let is_marked = |atom: &&usize| frame.positions[**atom].iter().all(|at| (9999.0..=10000.0).contains(&at.abs()));
    let &atom = selected.iter().find(is_marked)?;
    Some(format!(
        "in frame {}, atom index {atom} ({}) lies at 9999 Å on every axis, which is how CHARMM and X-PLOR mark an \
         unknown position; leave such atoms out with --select, or the grid will be vast",
        frame.index, atoms[atom]
    ))
}

/// Looks for successive atoms of a molecule that are neighbours only through the cell's boundary.
pub fn split(frame: &Frame, cell: Option<molkern::Cell>, atoms: &[Atom], selected: &[usize]) -> Option<String> {
    let cell = cell.filter(|cell| cell.max_cutoff() > LONGEST_BOND)?;
    let is_short = |step| dot(step, step) < LONGEST_BOND * LONGEST_BOND;
    let is_cut = |pair: &&[usize]| {
        let step = sub(frame.positions[pair[0]], frame.positions[pair[1]]);
        !is_short(step)
            && atoms[pair[0]].molecule_index.is_some_and(|molecule| atoms[pair[1]].molecule_index == Some(molecule))
            && is_short(cell.cartesian(cell.fractional(step).map(|cells| cells - cells.round())))
    };
    let pair = selected.windows(2).find(is_cut)?;
    Some(format!(
        "in frame {}, a molecule is split across the cell, between {} and {}; atoms count where they are given, so \
         make molecules whole first, as `gmx trjconv -pbc mol` or cpptraj's `autoimage` does",
        frame.index, atoms[pair[0]], atoms[pair[1]]
    ))
}

pub fn outside_grid(frame: usize, positions: &[[f64; 3]], settings: &ResolvedSurfaceSettings) -> Option<String> {
    let corners = corners(&settings.grid?);
    let is_inside = |position: &&[f64; 3]| (0..3).all(|k| (corners[0][k]..=corners[1][k]).contains(&position[k]));
    let outside = positions.len() - positions.iter().filter(is_inside).count();
    (outside > 0).then(|| {
        let share = format!("{outside} of the {} atoms of frame {frame}", positions.len());
        format!("--grid leaves out {share}; the surface is cut off and capped at the grid's faces")
    })
}

/// Only the vertices of a cap come this close to the grid's faces.
pub fn capped(mesh: &TriangleMesh, record: &Record) -> Option<String> {
    let ([low, high], gap) = (corners(&record.grid), 0.5 * LEAST_VERTEX_GAP * record.grid.spacing());
    let is_inside =
        |vertex: &[f32; 3]| (0..3).all(|k| (low[k] + gap) as f32 <= vertex[k] && vertex[k] <= (high[k] - gap) as f32);
    (!mesh.vertices.iter().all(is_inside)).then(|| {
        let frame = record.frame;
        format!("the surface of frame {frame} reaches the faces of --grid, where it is cut off and capped")
    })
}

pub fn empty(record: &Record, settings: &ResolvedSurfaceSettings) -> Option<String> {
    (record.vertices == 0 && record.atoms > 0).then(|| {
        format!(
            "the surface of frame {} is empty: the density is nowhere on the grid above the isovalue of {}; try a lower \
             --isovalue or a finer --spacing",
            record.frame, settings.isovalue
        )
    })
}

pub fn distant(grid: &Grid) -> Option<String> {
    let farthest = corners(grid).as_flattened().iter().fold(0.0, |most: f64, at| most.max(at.abs())) as f32;
    let step = farthest.next_up() - farthest;
    (f64::from(step) > LEAST_VERTEX_GAP * grid.spacing()).then(|| {
        format!(
            "the grid reaches {farthest:.0} Å from the origin, where a mesh's 32-bit coordinates are {step:.1e} Å apart, \
             so vertices may coincide; the area and the volume are unaffected, and moving the atoms to the origin cures it"
        )
    })
}

pub fn cropped(frame: usize) -> String {
    format!("the surface of frame {frame} leaves the picture, whose camera is fixed; --zoom 0.7 makes more room")
}

fn corners(grid: &Grid) -> [[f64; 3]; 2] {
    [grid.origin(), [0, 1, 2].map(|k| grid.origin()[k] + grid.spacing() * (grid.shape()[k] - 1) as f64)]
}
