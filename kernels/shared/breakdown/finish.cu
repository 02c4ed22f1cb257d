// The rest of a breakdown: the listed pairs, and the sums by piece. Core's `breakdown/mod.rs` has the same operations.
#include "clusters/report.cuh"
#include "nonbonded/listed.cuh"

struct BreakdownArguments {
    Frame frame;
    ListedPairs listed;
    ListReport report;
    const u32* types;  // by atom, with its label
    const u32* slot_of;
    const u32* piece_of;
    const double* charges;  // in e
    const float* mesh;      // by source and atom; null without PME
    const u64* slot_sums;   // by source: Lennard-Jones by slot, then the potential
    // These two are zero between evaluations.
    u64* atom_sums;   // by source and atom: both
    u64* piece_sums;  // by source and piece: both
    u64* results;     // a copy of those, for the host or for `finish_atoms`
    double root_of_constant;
    u32 atoms, slot_capacity, pieces, first_source, sources, potentials;
};

KERNEL(share_listed, THREADS, BreakdownArguments) {
    u32 pair = block_index() * THREADS + thread_index();
    if (pair >= args.listed.pairs) return;
    uint2 atoms = args.listed.atoms[pair];
    uint2 sources = {label_of(args.types[atoms.x]) - args.first_source,
                     label_of(args.types[atoms.y]) - args.first_source};
    if (sources.x >= args.sources && sources.y >= args.sources) return;
    Vector d = displacement_of(args.frame, atoms);
    double r2 = dot(d, d), lj = 0.0, coulomb = 0.0;
    if (pair < args.listed.one_four_pairs) {
        lj = one_four_lj(args.listed.one_four[pair], r2).energy;
        coulomb = one_four_coulomb(args.listed.one_four[pair], 1.0, r2).energy;
    }
    double unit = coulomb - smooth_coulomb(args.listed.alpha, r2).energy;
    auto give = [&](u32 source, u32 from, u32 to) {
        if (source >= args.sources) return;
        u64* sums = args.atom_sums + 2 * ((u64)source * args.atoms + to);
        if (lj != 0.0) atomic_add(sums, checked_share(args.report.ledger, lj, to));
        atomic_add(sums + 1, checked_share(args.report.ledger, args.listed.charges[from] * unit, to));
    };
    give(sources.x, atoms.x, atoms.y);
    give(sources.y, atoms.y, atoms.x);
}

KERNEL(add_to_pieces, THREADS, BreakdownArguments) {
    u32 at = block_index() * THREADS + thread_index();
    if (at == 0) report_list(args.report);
    if (at >= args.sources * args.atoms) return;
    u32 source = at / args.atoms, atom = at % args.atoms, piece = args.piece_of[atom];
    const u64* by_slot = args.slot_sums + ((u64)(2 * source) * args.slot_capacity + args.slot_of[atom]);
    u64* by_atom = args.atom_sums + 2 * (u64)at;
    u64 lj = by_slot[0] + by_atom[0], pairs = by_slot[args.slot_capacity] + by_atom[1];
    double mesh = args.mesh ? args.mesh[at] : 0.0f, charge = args.charges[atom];
    double share = label_of(args.types[atom]) == args.first_source + source ? 0.5 : 1.0;
    by_atom[0] = by_atom[1] = 0;
    if (piece == ~0u) return;
    double potential = args.root_of_constant * ((double)(i64)pairs / FIXED_SCALE) + mesh;
    u64* sums = args.piece_sums + 2 * ((u64)source * args.pieces + piece);
    atomic_add(sums, checked_share(args.report.ledger, share * ((double)(i64)lj / FIXED_SCALE), atom));
    atomic_add(sums + 1,
               checked_share(args.report.ledger, args.potentials ? potential : share * charge * potential, atom));
}

KERNEL(report_pieces, THREADS, BreakdownArguments) {
    u32 at = block_index() * THREADS + thread_index();
    if (at >= 2 * args.sources * args.pieces) return;
    args.results[at] = args.piece_sums[at];
    args.piece_sums[at] = 0;
}

// What core's `AtomTerms` adds on the host.
struct AtomArguments {
    const i64* sums;  // by atom: Lennard-Jones and the potential
    const double* charges;
    const double* tails;  // null without a tail correction
    double* results;      // all atoms' Lennard-Jones, then their electrostatics, then their potentials
    double per_volume, own, background;
    u64 atoms;
};

KERNEL(finish_atoms, THREADS, AtomArguments) {
    u64 atom = block_index() * THREADS + thread_index();
    if (atom >= args.atoms) return;
    double charge = args.charges[atom], tail = args.tails ? args.tails[atom] * args.per_volume : 0.0;
    double potential = (double)args.sums[2 * atom + 1] / FIXED_SCALE + (args.own * charge + args.background);
    args.results[atom] = (double)args.sums[2 * atom] / FIXED_SCALE + tail;
    args.results[args.atoms + atom] = 0.5 * charge * potential;
    args.results[2 * args.atoms + atom] = potential;
}
