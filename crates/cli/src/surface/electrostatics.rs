//! Colours a mesh by the electrostatic potential at its vertices.

use anyhow::{Context, Result};
use molkern::io::{Frame, ResidueKind, Run, Selection};
use molkern::{Device, Error, PotentialSettings, Precision, TriangleMesh};
use rayon::prelude::*;
use serde_json::{Value, json};

use super::coloring::{OFF_WHITE, gradient};
use crate::backend::Backend;
use crate::members::{self, Members};
use crate::picture::color::{BLUE, RED};
use crate::potential::quantity::{self, rounded};
use crate::progress::Progress;
use crate::{input, potential, usage};

/// The default range leaves out this share of the vertices, lest a few take all the colours.
const OUTLIERS: f64 = 0.05;

#[derive(clap::Args, Default, PartialEq)]
#[group(skip)]
#[command(next_help_heading = "Potential")]
pub struct Options {
    /// The atoms whose charges make --color potential [default: those of the surface]
    #[arg(long, value_name = "SELECTION")]
    charges: Option<String>,
    /// Count the cell's images of those charges, as a membrane or a solvent needs
    #[arg(long)]
    periodic_images: bool,
    #[command(flatten)]
    quantity: quantity::Options,
}

impl Options {
    /// Checks the options, and returns the selection of `--charges`.
    pub fn check(&self, is_used: bool) -> Result<Option<Selection>> {
        if !is_used && *self != Self::default() {
            return Err(usage(
                "--charges, --periodic-images, --alpha, --units, --temperature and --coulomb-constant need --color potential",
            ));
        }
        let _ = self.quantity.settings(Precision::Fast)?;
        self.charges.as_deref().map(|text| members::parse("--charges", text)).transpose()
    }
}

#[derive(Clone)]
pub struct Shader<'a> {
    options: &'a Options,
    pub device: &'a Device,
    settings: PotentialSettings,
    run: &'a Run,
    charges: &'a [f64],
    /// Those of `--charges`.
    members: Option<Members<'a>>,
    /// The potentials that are red and blue. The first mesh settles them, so that colours stay put over a run.
    pub range: Option<[f64; 2]>,
    frames: usize,
}

impl<'a> Shader<'a> {
    /// Fails if the files give no charges.
    pub fn new(
        options: &'a Options,
        backend: &'a Backend,
        run: &'a Run,
        selection: Option<&'a Selection>,
        range: Option<[f64; 2]>,
    ) -> Result<Self> {
        Ok(Self {
            options,
            device: backend.device(),
            // Only the vertices are sampled, so the grid just has to hold them.
            settings: options
                .quantity
                .settings(backend.precision.into())?
                .padding(1.0)
                .spacing(0.5 / options.quantity.alpha()),
            run,
            charges: quantity::charges_of(run).context("--color potential")?,
            members: selection.map(|selection| Members::new("--charges", selection, run)).transpose()?,
            range: range.map(|[one, other]| [one.min(other), one.max(other)]),
            frames: 0,
        })
    }

    /// `enclosed` are the surface's atoms. It returns the number of atoms whose charges count.
    pub fn paint(
        &mut self,
        mesh: &mut TriangleMesh,
        frame: &Frame,
        enclosed: &[usize],
        progress: &Progress,
    ) -> Result<usize> {
        self.members.iter_mut().try_for_each(|members| members.advance(frame))?;
        let sources = self.members.as_ref().map_or(enclosed, |members| &members.current);
        let values = if mesh.vertices.is_empty() { Vec::new() } else { self.potentials(mesh, frame, sources)? };
        progress.once("droplet", || self.droplet(frame, sources));
        if self.range.is_none() && values.iter().any(|&value| value != 0.0) {
            let mut sorted = values.clone();
            sorted.sort_by(f64::total_cmp);
            let left_out = (0.5 * OUTLIERS * sorted.len() as f64) as usize;
            let [low, high] = [left_out, sorted.len() - 1 - left_out].map(|place| rounded(sorted[place], 2));
            let limit = low.abs().max(high.abs());
            self.range = (limit > 0.0).then_some([-limit, limit]);
            if low * high > 0.0 && low < high {
                progress.notice(format_args!(
                    "the potential has one sign on nearly all of the surface, as an unscreened net charge gives; \
                     --color-range {low},{high} shows how it varies"
                ));
            }
        }
        let is_blank = self.range.is_none() && !values.is_empty();
        progress.once("uncharged", || is_blank.then(|| "the potential is zero, so all is white".into()));
        let color = |value: f64| match self.range {
            Some([red, blue]) => gradient(&[RED, OFF_WHITE, BLUE], (value - red) / (blue - red)),
            None => OFF_WHITE,
        };
        mesh.colors = Some(values.into_iter().map(color).collect());
        Ok(sources.len())
    }

    /// Notes a frame that was coloured from this many atoms.
    pub fn count(&mut self, sources: usize) {
        self.members.iter_mut().for_each(|members| members.count(sources));
        self.frames += 1;
    }

    /// Each frame gets a plan of its own, since the atoms and the box around them may change.
    fn potentials(&self, mesh: &TriangleMesh, frame: &Frame, sources: &[usize]) -> Result<Vec<f64>> {
        let cell = self
            .options
            .periodic_images
            .then(|| frame.cell.context("--periodic-images needs a cell; --cell supplies one"));
        let cell = cell.transpose()?;
        let charges: Vec<_> = sources.iter().map(|&atom| self.charges[atom]).collect();
        let atoms = sources.iter().map(|&atom| frame.positions[atom]);
        let points: Vec<_> = atoms.chain(mesh.vertices.iter().map(|vertex| vertex.map(f64::from))).collect();
        let (positions, vertices) = points.split_at(sources.len());
        let locate = |mut error| {
            if let Error::BadAtom { atom, .. } = &mut error {
                *atom = sources.get(*atom).copied().unwrap_or(*atom);
            }
            input::locate(self.run.atoms(), frame.index, error)
        };
        let mut plan = self.device.plan_potential(&charges, &points, cell.as_ref(), &self.settings).map_err(locate)?;
        potential::check_room(&plan, vertices.len())?;
        let map = plan.add(positions, cell.as_ref()).and_then(|()| plan.result()).map_err(locate)?;
        let scale = self.options.quantity.scale();
        let values: Option<_> = vertices.par_iter().map(|&vertex| Some(scale * map.at(vertex)?)).collect();
        values.context("a vertex lies outside the potential's grid")
    }

    /// A box of water cut out of its lattice has charged faces.
    fn droplet(&self, frame: &Frame, sources: &[usize]) -> Option<String> {
        let is_water = |&atom: &usize| self.run.atoms()[atom].residue_kind == ResidueKind::Water;
        (frame.cell.is_some() && !self.options.periodic_images && sources.iter().any(is_water))
            .then(|| "the potential counts water but not the cell's images; --periodic-images adds them".into())
    }

    /// Fails if `--charges` was empty in every frame that was coloured.
    pub fn finish(&self) -> Result<()> {
        self.members.iter().filter(|_| self.frames > 0).try_for_each(|members| members.finish(self.frames).map(drop))
    }

    /// The scale, in few enough characters for a file's title.
    pub fn title(&self) -> Option<String> {
        let [red, blue] = self.range?.map(|end| {
            let end = rounded(end, 6);
            if end == 0.0 || (1e-3..1e9).contains(&end.abs()) { end.to_string() } else { format!("{end:e}") }
        });
        Some(format!("potential in {}: red at {red}, blue at {blue}", self.options.quantity.unit()))
    }

    pub fn legend(&self) -> Option<String> {
        let sources = self.members.as_ref().map_or("the surface's atoms".into(), |own| own.selection.to_string());
        let images = if self.options.periodic_images { "with periodic images" } else { "in a vacuum" };
        let alpha = self.options.quantity.alpha();
        Some(format!("by {}; of {sources}, {images}, at α {alpha} per Å", self.title()?))
    }

    pub fn record(&self, used: &mut Value, surface: &Selection) {
        let selection = self.members.as_ref().map_or(surface, |members| members.selection);
        used["color_range"] = json!(self.range);
        used["potential"] = json!({"charges": selection.to_string(), "periodic_images": self.options.periodic_images});
        self.options.quantity.record(&mut used["potential"]);
    }
}
