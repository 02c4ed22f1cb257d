// Adding to the fixed-point sums. Core's `fixed.rs` has the same operations, and explains the load.
#pragma once
#include "common/group.cuh"

// The words of one copy of the totals. The virial is in the order xx, yy, zz, xy, xz, yz.
enum Total : u32 { VIRIAL = 0, LJ_PAIRS = 6, DIRECT, LJ_ONE_FOUR, COULOMB_ONE_FOUR, EXCLUSION, RECIPROCAL };

constexpr u32 NO_ATOM = ~0u;

// What a step that the host does not wait for must tell it.
enum Trouble : u32 {
    STRAINED = 1,    // storage is nearly full
    INCOMPLETE = 2,  // it was too small, so the forces are wrong
    OVERFLOWED = 4,
    BAD_POSITION = 8,
};

struct Ledger {
    u32 trouble;
    u32 last_trouble;  // that of the last finished evaluation, and its `worst`
    u64 last_worst;
    u64 load;
    u64 worst;  // the largest force's bits, then its atom's index plus one
    // Blocks spread their atomics over copies, since those on one address run one at a time.
    // A total is upper·2³² + lower, with no carry between them.
    u64 totals[TOTAL_COPIES][TOTAL_WORDS][2];
};

struct Sums {
    u64* forces;  // x, y, z of each atom in the caller's order
    Ledger* ledger;
};

// Tells the host, through a word that it reads after a wait, that the evaluation must run again.
DEVICE void raise_alarm(u32* alarm, Ledger* ledger) {
    *alarm = 1;
    atomic_or(&ledger->trouble, (u32)INCOMPLETE);
}

DEVICE u64 to_fixed(float value) { return round_to_i64(value * (float)FIXED_SCALE); }
DEVICE u64 to_fixed(double value) { return round_to_i64(value * FIXED_SCALE); }

// True for NaN as well.
DEVICE bool is_large(float magnitude) { return !(magnitude < LARGE); }

DEVICE void add_to_load(Ledger* ledger, float magnitude, u32 atom) {
    atomic_add(&ledger->load, magnitude < (float)MAX_LOAD ? (u64)magnitude : MAX_LOAD);
    // NaN becomes infinity, because its bits differ between processors.
    u32 bits = least(bits_of(magnitude) & 0x7fffffffu, 0x7f800000u);
    if (atom != NO_ATOM) atomic_max(&ledger->worst, (u64)bits << 32 | (atom + 1));
}

DEVICE float magnitude_of(float x, float y, float z) { return fabsf(x) + fabsf(y) + fabsf(z); }

template <class Real> DEVICE void add_force(Sums sums, u32 atom, Real x, Real y, Real z) {
    float magnitude = magnitude_of((float)x, (float)y, (float)z);
    if (is_large(magnitude)) add_to_load(sums.ledger, magnitude, atom);
    u64* force = sums.forces + 3 * (u64)atom;
    atomic_add(force, to_fixed(x));
    atomic_add(force + 1, to_fixed(y));
    atomic_add(force + 2, to_fixed(z));
}

// A group's shared memory for `add_group_forces`.
struct ForceExchange {
    u64 components[3 * LANES];
    u32 atoms[LANES];
};

// The same for an atom, or NO_ATOM, in each lane of a group. Three neighbouring lanes add an atom's components, since
// atomics cost by the sector of memory that an instruction touches. With RUNS, neighbouring lanes that have the same
// atom add up first.
template <bool RUNS>
DEVICE void add_group_forces(Sums sums, ForceExchange& exchange, u32 atom, double x, double y, double z) {
    float magnitude = magnitude_of((float)x, (float)y, (float)z);
    if (atom != NO_ATOM && is_large(magnitude)) add_to_load(sums.ledger, magnitude, atom);
    u64* own = exchange.components + 3 * lane_index();
    group_sync();
    own[0] = to_fixed(x), own[1] = to_fixed(y), own[2] = to_fixed(z), exchange.atoms[lane_index()] = atom;
    group_sync();
    UNROLL
    for (u32 round = 0; round < 3; round++) {
        u32 at = round * LANES + lane_index(), owner = exchange.atoms[at / 3];
        if (owner == NO_ATOM || (RUNS && at >= 3 && exchange.atoms[at / 3 - 1] == owner)) continue;
        u64 sum = exchange.components[at];
        NO_UNROLL
        for (u32 next = at + 3; RUNS && next < 3 * LANES && exchange.atoms[next / 3] == owner; next += 3) {
            sum += exchange.components[next];
        }
        atomic_add(sums.forces + (3 * owner + at % 3), sum);
    }
}

// Weighs and rounds a share of an energy or of a potential that goes to one atom.
template <class Real> DEVICE u64 checked_share(Ledger* ledger, Real value, u32 atom) {
    if (is_large(fabsf((float)value))) add_to_load(ledger, fabsf((float)value), atom);
    return to_fixed(value);
}

template <class Real> DEVICE u64 checked_total(Ledger* ledger, Real value) {
    return checked_share(ledger, value, NO_ATOM);
}

// Adds a value in the totals' own units.
DEVICE void add_total(Ledger* ledger, u32 word, i128 value) {
    if (value == 0) return;
    u64* halves = ledger->totals[block_index() % TOTAL_COPIES][word];
    atomic_add(halves, (u64)(value >> 32));
    atomic_add(halves + 1, (u64)(u32)value);
}

// Converts a sum of `to_fixed` values to the totals' units.
DEVICE i128 to_total(u64 fixed) { return (i128)(i64)fixed * (1 << TOTAL_EXTRA_BITS); }
DEVICE void add_fixed_total(Ledger* ledger, u32 word, u64 fixed) { add_total(ledger, word, to_total(fixed)); }

// Where the `index`th of six virial components and the energies from `first_energy` on belongs.
DEVICE u32 total_word(u32 index, Total first_energy) { return index < 6 ? VIRIAL + index : first_energy + index - 6; }

// Adds a ⊗ (x, y, z) to the first six values, in the virial's order.
DEVICE void add_tensor(float (&values)[8], float4 a, float x, float y, float z) {
    values[0] = fmaf(a.x, x, values[0]);
    values[1] = fmaf(a.y, y, values[1]);
    values[2] = fmaf(a.z, z, values[2]);
    values[3] = fmaf(a.x, y, values[3]);
    values[4] = fmaf(a.x, z, values[4]);
    values[5] = fmaf(a.y, z, values[5]);
}

// The same for weight·(v⊗v).
DEVICE void add_outer_product(float (&values)[8], float weight, float x, float y, float z) {
    add_tensor(values, {weight * x, weight * y, weight * z, 0.0f}, x, y, z);
}
