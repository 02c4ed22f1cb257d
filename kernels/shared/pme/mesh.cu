// The kernels between atoms and the grid, with a block per *brick* of BRICK³ grid points.
// The CPU crate's `reference/mesh.rs` has the same operations.
#include "pme/bins.cuh"
#include "pme/gather.cuh"
#include "pme/spread.cuh"
