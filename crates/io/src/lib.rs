//! Readers of topologies, parameters and coordinates for molkern.
