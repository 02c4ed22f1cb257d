// Sums Gaussians, with a group for each brick of 8 × 8 × 8 points.
//
// The group takes 32 atoms at a time. Each lane tabulates one atom's 24 factors, and then adds all 32 atoms to its own
// two rows of eight points, with one FMA for each. A point's sum takes the same steps whichever brick it lies in, but
// for terms of zero.
#include "surface/search.cuh"

constexpr u32 BRICK_GROUPS = BRICK_THREADS / LANES;
constexpr u32 OWN_POINTS = 2 * BRICK;
// A term is under 2²⁰ units, so this many batches of atoms add less than 2³¹.
constexpr u32 BATCHES_PER_CARRY = 64;

// One atom's factors. With the padding, the lanes' stores meet in no bank.
struct alignas(16) Factors {
    float along[3][BRICK];
    float unused[4];
};

struct Workspace {
    Factors factors[LANES];
    u32 found[2 * LANES];
};

DEVICE void tabulate(Factors& factors, const Placed& atom, const u32 (&corner)[3], float weight) {
    float centre[3] = {atom.rough.x, atom.rough.y, atom.rough.z}, residue[3] = {atom.fine.x, atom.fine.y, atom.fine.z};
    UNROLL
    for (u32 axis = 0; axis < 3; axis++) {
        UNROLL
        for (u32 first = 0; first < BRICK; first += 4) {
            auto at = [&](u32 step) {
                float index = (float)corner[axis] + (first + step);
                float value = factor(index, centre[axis], residue[axis], atom.rough.w, atom.fine.w, EXACT && axis == 0);
                return axis == 1 ? value * weight : value;
            };
            *(float4*)&factors.along[axis][first] = {at(0), at(1), at(2), at(3)};
        }
    }
}

// A lane's points: all x, at y = 2·(lane / 8) and the next, and z = lane % 8.
struct Sums {
    float floats[OWN_POINTS] = {};
    // With EXACT, a sum is 2³¹·carries + units.
    u32 units[OWN_POINTS] = {}, carries[OWN_POINTS] = {};

    DEVICE void add(const Factors& atom) {
        float4 low = *(const float4*)&atom.along[0][0], high = *(const float4*)&atom.along[0][4];
        float2 y = *(const float2*)&atom.along[1][lane_index() / BRICK * 2];
        float z = atom.along[2][lane_index() % BRICK], rows[2] = {y.x * z, y.y * z};
        float x[BRICK] = {low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};
        UNROLL
        for (u32 at = 0; at < OWN_POINTS; at++) floats[at] = fmaf(rows[at / BRICK], x[at % BRICK], floats[at]);
    }

    DEVICE void add_chain(const Factors* atoms) {
        UNROLL
        for (float& sum : floats) sum = EXACT ? ROUNDER : sum;
        UNROLL
        for (u32 atom = 0; atom < CHAIN; atom++) add(atoms[atom]), settle(floats[0]);
        UNROLL
        for (u32 at = 0; at < OWN_POINTS; at++) units[at] += EXACT ? bits_of(floats[at]) - bits_of(ROUNDER) : 0;
    }

    DEVICE void carry() {
        UNROLL
        for (u32 at = 0; at < OWN_POINTS; at++) carries[at] += units[at] >> 31, units[at] &= ~0u >> 1;
    }

    DEVICE float value(u32 at) const {
        return EXACT ? (float)(((u64)carries[at] << 31) + units[at]) * UNIT : floats[at];
    }
};

// Passes the sums through shared memory, so that neighbouring lanes write neighbouring points.
DEVICE void store(const Sums& sums, Workspace& space, const Slab& slab, const u32 (&corner)[3], float* channel) {
    u32 lane = lane_index();
    UNROLL
    for (u32 at = 0; at < OWN_POINTS; at += 4) {
        float4 four = {sums.value(at), sums.value(at + 1), sums.value(at + 2), sums.value(at + 3)};
        *(float4*)&space.factors[lane].along[at / BRICK][at % BRICK] = four;
    }
    group_sync();
    const u32(&shape)[3] = slab.grid.shape;
    u32 planes = least(BRICK, slab.first_plane + slab.planes - corner[2]), x = lane % BRICK;
    UNROLL
    for (u32 half = 0; half < 2; half++) {
        u32 y = 4 * half + lane / BRICK;
        if (corner[0] + x >= shape[0] || corner[1] + y >= shape[1]) continue;
        float* column = channel + Point{{corner[0] + x + 1, corner[1] + y + 1, corner[2] + 1}}.index(slab);
        for (u32 z = 0; z < planes; z++)
            column[(u64)z * shape[1] * shape[0]] = space.factors[y / 2 * BRICK + z].along[y % 2][x];
    }
}

// Whether a vertex can lie next to a point of the brick: whether the marks in and around it differ.
DEVICE bool is_near_surface(const Slab& slab, const u32 (&corner)[3]) {
    constexpr u32 SIDE = BRICK + 2, ALL = (1 << SIDE) - 1;
    u32 any = 0, all = ALL;
    for (u32 row = lane_index(); row < SIDE * SIDE; row += LANES) {
        u32 y = corner[1] + row % SIDE, level = corner[2] + row / SIDE - slab.first_level;
        if (y > slab.grid.shape[1] + 1 || level > slab.levels) continue;
        u32 marks = two_words(slab, level * slab.level_words + y * slab.row_words + corner[0] / 32) >> corner[0] % 32;
        any |= marks & ALL, all &= marks;
    }
    return group_ballot(any != 0) && group_ballot(all != ALL);
}

// `color` is 0, 1 or 2, and counts only with IS_COLOR.
template <bool IS_COLOR> DEVICE void sum_brick(const Spread& job, u32 block, u32 color) {
    SHARED Workspace spaces[BRICK_GROUPS];
    Workspace& space = spaces[thread_index() / LANES];
    const Atoms& atoms = job.atoms;
    u32 lane = lane_index(), brick = block * BRICK_GROUPS + thread_index() / LANES, row = brick / job.bricks[0];
    if (row / job.bricks[1] >= job.bricks[2]) return;
    u32 corner[3] = {brick % job.bricks[0] * BRICK, row % job.bricks[1] * BRICK,
                     row / job.bricks[1] * BRICK + job.slab.first_plane};
    if (IS_COLOR && job.is_near_surface_only && !is_near_surface(job.slab, corner)) return;

    Search search(atoms, corner);
    Sums sums;
    for (u32 held = 0, batches = 1; (held = search.fill(space.found, held)); batches++) {
        group_sync();
        u32 count = least(held, LANES), slot = space.found[least(lane, count - 1)], later = space.found[LANES + lane];
        Placed atom = {load_constant(&atoms.sorted[slot].rough), load_constant(&atoms.sorted[slot].fine)};
        if (lane >= count) atom.rough.w = 0;
        float weight = IS_COLOR ? (load_constant(atoms.sorted_weights + slot) >> 8 * color & 255) * (1.0f / 256) : 1.0f;
        tabulate(space.factors[lane], atom, corner, weight);
        group_sync();
        space.found[lane] = later, held -= count;
        NO_UNROLL
        for (u32 first = 0; first < count; first += CHAIN) sums.add_chain(space.factors + first);
        if (EXACT && batches % BATCHES_PER_CARRY == 0) sums.carry();
        group_sync();
    }
    store(sums, space, job.slab, corner, job.slab.channels[IS_COLOR ? 1 + color : 0]);
}

// The most threads that leave room for every value in registers. Colours need a few more registers.
constexpr u32 RESIDENT = EXACT ? 512 : 896, RESIDENT_WITH_COLORS = EXACT ? 512 : 768;

BUDGETED_KERNEL(sum_density, BRICK_THREADS, RESIDENT, Spread) { sum_brick<false>(args, block_index(), 0); }

BUDGETED_KERNEL(sum_colors, BRICK_THREADS, RESIDENT_WITH_COLORS, Spread) {
    sum_brick<true>(args, block_index() / 3, block_index() % 3);
}
