//! Derives the excluded and the 1-4 pairs from a PSF's bonds.

use super::psf::Psf;
use crate::error::Result;
use crate::source::Source;

/// No atom has more neighbours in a metal cluster. The limit keeps a damaged file from making every pair excluded.
const MAX_BONDS: usize = 64;
/// Bonds that join atoms at random would do the same. In a close-packed metal, 146 atoms are within three bonds of one.
const MAX_PARTNERS: usize = 1000;

#[derive(Default)]
pub struct Pairs {
    pub excluded: Vec<[usize; 2]>,
    pub one_four: Vec<[usize; 2]>,
}

/// For each atom, the second members of the pairs that start with it.
struct Partners {
    starts: Vec<usize>,
    partners: Vec<usize>,
}

impl Partners {
    fn new(atoms: usize, pairs: impl Iterator<Item = [usize; 2]>) -> Self {
        let mut pairs: Vec<[usize; 2]> = pairs.collect();
        pairs.sort_unstable();
        pairs.dedup();
        let mut starts = vec![0; atoms + 1];
        pairs.iter().for_each(|&[atom, _]| starts[atom + 1] += 1);
        (0..atoms).for_each(|atom| starts[atom + 1] += starts[atom]);
        Self { starts, partners: pairs.into_iter().map(|[_, partner]| partner).collect() }
    }

    fn of(&self, atom: usize) -> &[usize] {
        &self.partners[self.starts[atom]..self.starts[atom + 1]]
    }
}

/// Applies NBXMOD. From 1 to 4 it excludes the pairs that are fewer than that many bonds apart; 5 is as 3, with special
/// 1-4 pairs. Its sign says whether the file's own exclusions count. A lone pair stands where its host does.
pub fn find(source: &Source, psf: &Psf, nbxmod: i32) -> Result<Pairs> {
    let atoms = psf.atoms.len();
    let mut host: Vec<usize> = (0..atoms).collect();
    psf.lone_pairs.iter().for_each(|&[site, carrier]| host[site] = carrier);
    if let Some(&[site, _]) =
        psf.lone_pairs.iter().find(|&&[site, carrier]| site == carrier || host[carrier] != carrier)
    {
        return Err(source.unsupported(format!("lone pairs that sit on lone pairs, as {} does", psf.atoms[site])));
    }
    let both_ways = |&[i, j]: &[usize; 2]| [[i, j], [j, i]];
    let real_bonds = psf.bonds.iter().filter(|bond| bond.iter().all(|&atom| host[atom] == atom));
    let bonded = Partners::new(atoms, real_bonds.flat_map(both_ways));
    let sites = Partners::new(atoms, (0..atoms).map(|site| [host[site], site]));
    let listed = if nbxmod >= 0 { &psf.exclusions[..] } else { &[] };
    let explicit = Partners::new(atoms, listed.iter().flat_map(both_ways));
    if let Some(atom) = (0..atoms).find(|&atom| bonded.of(atom).len().max(sites.of(atom).len()) > MAX_BONDS) {
        let reason = format!("{} has more than {MAX_BONDS} bonds or lone pairs", psf.atoms[atom]);
        return Err(source.malformed_at(psf.types[atom], reason));
    }

    let has_one_four = nbxmod.abs() == 5;
    let reach = (nbxmod.abs() - 1).clamp(0, 3);
    let mut pairs = Pairs { excluded: listed.to_vec(), ..Pairs::default() };
    let mut reached_from = vec![usize::MAX; atoms];
    let mut queue = Vec::new();
    for atom in 0..atoms {
        // Breadth first, so that in a ring the shortest path decides.
        queue.clear();
        queue.push((host[atom], 0));
        reached_from[host[atom]] = atom;
        let (mut next, mut reached) = (0, 0);
        while let Some(&(other, distance)) = queue.get(next) {
            next += 1;
            reached += sites.of(other).len();
            // The atom reaches itself too.
            if reached > MAX_PARTNERS + 1 {
                let what = format!("more than {MAX_PARTNERS} atoms within {reach} bonds of {}", psf.atoms[atom]);
                return Err(source.unsupported_at(psf.types[atom], format!("{what}: check the bonds")));
            }
            for &site in sites.of(other).iter().filter(|&&site| site > atom) {
                let special = has_one_four && distance == 3 && explicit.of(atom).binary_search(&site).is_err();
                (if special { &mut pairs.one_four } else { &mut pairs.excluded }).push([atom, site]);
            }
            if distance < reach {
                for &neighbor in bonded.of(other) {
                    if std::mem::replace(&mut reached_from[neighbor], atom) != atom {
                        queue.push((neighbor, distance + 1));
                    }
                }
            }
        }
    }
    Ok(pairs)
}
