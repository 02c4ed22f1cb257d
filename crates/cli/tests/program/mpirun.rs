//! Starts the program under Open MPI's `mpirun`, on this machine alone.

use std::process::Command;

use crate::sandbox::Sandbox;

/// The time limit turns a hang into a failure. Naming the transports also saves a search for network cards.
const OPTIONS: &str = "--allow-run-as-root --oversubscribe --bind-to none --host localhost --timeout 120 \
    --mca pml ob1 --mca btl self,vader --mca btl_vader_single_copy_mechanism none --mca mpi_yield_when_idle 1 \
    --mca odls_base_sigkill_timeout 0";

impl Sandbox {
    /// As [`Self::command`], on this many ranks.
    pub fn on_ranks(&self, ranks: usize, line: &str) -> Command {
        self.on_groups(&[(ranks, ".", line)])
    }

    /// Each group of ranks has its number, its working folder and its line.
    pub fn on_groups(&self, groups: &[(usize, &str, &str)]) -> Command {
        let mut command = Command::new("mpirun");
        command.args(OPTIONS.split_whitespace()).current_dir(self.path("."));
        for (place, &(ranks, folder, line)) in groups.iter().enumerate() {
            let own = self.command(line);
            command.args((place > 0).then_some(":")).args(["-n", &ranks.to_string(), "-wdir"]).arg(self.path(folder));
            command.arg(own.get_program()).args(own.get_args());
        }
        command
    }
}
