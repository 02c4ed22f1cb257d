//! A system too large for the reference and the oracle. The CPU's `exact`, which the small ones check, stands in.

use molkern::{Device, Error, Precision, Result};

use super::compare::{near_oracle, same_results};
use super::observe::{Mesh, Results, Run, WANTS};
use super::systems::{self, System};
use super::{PARTS, check_mesh_bits, each, each_frame, same_bits, within};
use crate::checks::{Checks, attempt};
use crate::oracle::Answer;

pub struct Large {
    system: System,
    shape: molkern::PmeMesh,
    mesh: Vec<Mesh>,
    whole: Vec<Vec<Results>>,
}

impl Large {
    pub fn new(cpu: &Device) -> Result<Self> {
        let system = systems::large()?;
        let settings = system.settings.resolve(system.frames[0].cell.as_ref())?;
        let shape = settings.mesh.ok_or_else(|| Error::invalid("cell", "PME needs one"))?;
        let run = Run { system: &system, device: cpu, precision: Precision::Exact, wants: &[[true; 2]] };
        Ok(Self { mesh: run.mesh()?, whole: run.whole()?, shape, system })
    }

    /// Its list would take gigabytes to compare, so a fault of the pairs shows as one of the whole alone.
    pub fn check(&self, device: &Device, precision: Precision, checks: &mut Checks) {
        let run = Run { system: &self.system, device, precision, wants: &WANTS };
        let whole = attempt(|| run.whole());
        if precision == Precision::Exact {
            let mesh = attempt(|| Run { wants: &WANTS[2..], ..run }.mesh());
            check_mesh_bits(&mesh, &self.mesh, &self.shape, &self.system.frames, checks);
            checks.add("whole", &PARTS, || same_bits(&whole, |frame, got| each(got, &self.whole[frame], same_results)));
        } else {
            checks.add("cpu", &[], || {
                let errors = each_frame(whole.as_ref()?, |frame, got| near_oracle(got, &self.answer(frame)))?;
                Ok(within("forces", errors))
            });
        }
    }

    fn answer(&self, frame: usize) -> Answer {
        let Results { forces, energy, virial } = &self.whole[frame][0];
        let (energy, virial) = (energy.unwrap_or_default(), virial.unwrap_or_default());
        Answer { forces: forces.clone(), energy, virial, ..Answer::default() }
    }
}
