//! The energies of one pair, as the manual writes them.

use molkern_core::{LennardJones, Part, ResolvedSettings, Switch, TabulatedPotential};

/// Lennard-Jones at r, on the given side of the switch distance, so that a derivative never straddles it.
fn lennard_jones(lj: LennardJones, switch: Switch, c: f64, beyond: bool, r: f64) -> f64 {
    soft_lennard_jones(lj, switch, c, beyond, r, r)
}

/// The same with a soft core: all but a potential switch takes the distance to be `soft`.
pub fn soft_lennard_jones(lj: LennardJones, switch: Switch, c: f64, beyond: bool, r: f64, soft: f64) -> f64 {
    let LennardJones { a, b, .. } = lj;
    let plain = a / soft.powi(12) - b / soft.powi(6);
    match (switch, beyond) {
        (Switch::None, _) | (Switch::Charmm(_) | Switch::Quintic(_), false) => plain,
        (Switch::Charmm(on), true) => {
            plain * (c * c - r * r).powi(2) * (c * c + 2.0 * r * r - 3.0 * on * on) / (c * c - on * on).powi(3)
        }
        (Switch::Quintic(on), true) => {
            let t = (r - on) / (c - on);
            plain * (1.0 - 10.0 * t.powi(3) + 15.0 * t.powi(4) - 6.0 * t.powi(5))
        }
        (Switch::Force(on), false) => plain - a / (on * c).powi(6) + b / (on * c).powi(3),
        (Switch::Force(on), true) => {
            let power = |n: i32| c.powi(n) / (c.powi(n) - on.powi(n)) * (soft.powi(-n) - c.powi(-n)).powi(2);
            a * power(6) - b * power(3)
        }
        _ => unreachable!("the oracle has no formula for {switch:?}"),
    }
}

/// Hermite's cubic at r, for the interval that holds `near`. Past the table's end it is zero.
pub fn tabulated(table: &TabulatedPotential, near: f64, r: f64) -> f64 {
    let (u, f) = (table.energies(), table.forces());
    let h = (table.end() - table.start()) / (u.len() - 1) as f64;
    let k = (((near - table.start()) / h) as usize).min(u.len() - 2);
    let t = (r - table.start()) / h - k as f64;
    let from_left = (1.0 - t).powi(2) * (u[k] * (1.0 + 2.0 * t) - h * f[k] * t);
    let from_right = t * t * (u[k + 1] * (3.0 - 2.0 * t) + h * f[k + 1] * (1.0 - t));
    if near > table.end() + 1e-5 { 0.0 } else { from_left + from_right }
}

/// One part of Coulomb between unit charges inside the cutoff.
pub fn coulomb(settings: &ResolvedSettings, part: Part, r: f64) -> f64 {
    let c = settings.cutoff;
    let whole = match settings.reaction_field {
        None => libm::erfc(settings.mesh.map_or(0.0, |mesh| mesh.alpha) * r) / r,
        Some(f64::INFINITY) => 1.0 / r + 0.5 * r * r / c.powi(3) - 1.5 / c,
        Some(e) => 1.0 / r + (e - 1.0) / (2.0 * e + 1.0) * r * r / c.powi(3) - 3.0 * e / (2.0 * e + 1.0) / c,
    };
    let fast = 1.0 / r - 0.5 / c * (3.0 - (r / c).powi(2));
    match part {
        Part::Whole => whole,
        Part::Fast => fast,
        Part::Slow => whole - fast,
    }
}

/// A derivative, by a stencil that is good to about 1e-11.
pub fn slope(potential: impl Fn(f64) -> f64, r: f64) -> f64 {
    let step = 1e-4 * r;
    let across = |h: f64| potential(r + h) - potential(r - h);
    (8.0 * across(step) - across(2.0 * step)) / (12.0 * step)
}

/// ∫r²·ΔU dr and −⅓∫r³·ΔU′ dr over all r, where ΔU is what the cutoff and the switch take from Lennard-Jones.
pub fn tail_integrals(lj: LennardJones, switch: Switch, c: f64) -> [f64; 2] {
    const POINTS: usize = 4000;
    let plain = |r| lennard_jones(lj, Switch::None, c, false, r);
    let on = switch.distance().unwrap_or(c);
    // Below the switch, ΔU is constant.
    let mut sums = [(plain(on) - lennard_jones(lj, switch, c, false, on)) * on.powi(3) / 3.0, 0.0];
    let mut add = |missing: &dyn Fn(f64) -> f64, r: f64, width: f64| {
        sums[0] += width * r * r * missing(r);
        sums[1] -= width * r.powi(3) * slope(missing, r) / 3.0;
    };
    for x in (0..POINTS).map(|point| (point as f64 + 0.5) / POINTS as f64) {
        add(&|r| plain(r) - lennard_jones(lj, switch, c, true, r), on + x * (c - on), (c - on) / POINTS as f64);
        add(&plain, c / x, c / (x * x) / POINTS as f64);
    }
    sums
}
