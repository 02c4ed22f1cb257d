// Counts pair distances. A group takes a cluster of 32 sorted atoms, or a part of its work. It walks the columns
// nearby, keeps the atoms near the cluster's box until each lane has DEPTH of them, and pairs those with all 32.
#include "rdf/sort.cuh"
#include "rdf/tile.cuh"
#include "rdf/walk.cuh"

struct alignas(16) Candidate {
    Offset offset;
    u32 atom;
};

// A group's shared memory. Both stacks have room for one more from each lane when they are nearly ready.
struct Workspace {
    Members members;
    Box box;
    Candidate candidates[(DEPTH + 1) * LANES];
    u32 images[(DEPTH + 1) * LANES];
    Doubt doubts[(DEPTH + 1) * LANES];
};

struct Counter {
    const BlockFrame& frame;
    const Layout& layout;
    Workspace& space;
    Histogram histogram;
    u32 first;    // the cluster's first atom
    u32 members;  // those of its atoms that are in hand
    Offset half;  // of their box
    u32 candidates, doubts;

    // Moves the members near the first of `left` out of it, and finds their box.
    DEVICE void take_members(u32& left) {
        const Placed own = frame.sorted()[least(first + lane_index(), layout.split - 1)];
        Vector leader = frame.sorted()[first + lowest_bit(left)].place, apart = own.place - leader;
        bool near = fmax(fabs(apart.x), fmax(fabs(apart.y), fabs(apart.z))) <= layout.span;
        members = group_ballot(near) & left;
        left ^= members;
        if (!(members >> lane_index() & 1)) apart = {0.0, 0.0, 0.0};
        auto middle = [&](double apart, float& half) {
            float low = apart, high = apart;
            UNROLL
            for (u32 distance = 1; distance < LANES; distance *= 2) {
                low = fminf(low, group_shuffle_xor(low, distance));
                high = fmaxf(high, group_shuffle_xor(high, distance));
            }
            half = 0.5f * (high - low) * (float)layout.scale;
            return 0.5 * ((double)low + high);
        };
        Vector centre = leader + Vector{middle(apart.x, half.x), middle(apart.y, half.y), middle(apart.z, half.z)};
        Vector offset = layout.scale * (own.place - centre);
        u32 four = lane_index() / 4, k = lane_index() % 4;
        group_sync();
        space.members.x[four].of[k] = offset.x, space.members.y[four].of[k] = offset.y;
        space.members.z[four].of[k] = offset.z, space.members.groups[lane_index()] = own.group;
        if (lane_index() == 0)
            space.box.centre = centre, space.box.half = 1.0 / layout.scale * Vector{half.x, half.y, half.z};
        group_sync();
    }

    // The members that pair with a candidate. Within one selection and one image, a pair belongs to its earlier atom.
    DEVICE u32 wanted_by(Partner partner) const {
        u32 place = partner.atom - first;
        bool in_cluster = partner.image == 0 && place < LANES && partner.atom < layout.split;
        u32 wanted = in_cluster ? members & ((1u << place) - 1) : members;
        if (layout.has_groups) wanted &= ~members_in_group(space.members, frame.sorted()[partner.atom].group);
        return wanted;
    }

    DEVICE void add_doubts(Partner partner, u32 doubted) {
        u32 lanes = group_ballot(doubted);
        if (doubted) space.doubts[doubts + count_bits(lanes & lanes_below())] = {partner, doubted};
        doubts += count_bits(lanes);
    }

    // Resolves doubts until fewer than `keep` are left.
    DEVICE void resolve_doubts(u32 keep) {
        NO_UNROLL
        while (doubts >= keep) {
            u32 taken = least(doubts, LANES);
            doubts -= taken;
            group_sync();
            if (lane_index() < taken) resolve(frame, histogram, first, space.doubts[doubts + lane_index()]);
            group_sync();
        }
    }

    // Counts the pairs of as many candidates as the lanes can take.
    DEVICE void count_tile() {
        u32 taken = least(candidates, DEPTH * LANES);
        candidates -= taken;
        Offset offsets[DEPTH];
        Partner partners[DEPTH];
        u32 wanted[DEPTH], doubted[DEPTH], common = ~0u;
        group_sync();
        UNROLL
        for (u32 d = 0; d < DEPTH; d++) {
            u32 turn = d * LANES + lane_index(), at = candidates + least(turn, taken - 1);
            Candidate candidate = space.candidates[at];
            offsets[d] = candidate.offset, partners[d] = {candidate.atom, space.images[at]};
            wanted[d] = turn < taken ? wanted_by(partners[d]) : 0;
            doubted[d] = screen_faces(layout, space.members, half, offsets[d], wanted[d]);
            common &= wanted[d];
        }
        group_sync();
        Guess guess = layout.guess;
        SharedSlots add_shared(histogram, guess);
        auto add_direct = [&](u32 bits, bool counts) {
            if (counts) histogram.add((bits & 0x7fffff) >> guess.fraction_bits);
        };
        if (!histogram.direct && !group_ballot(common != ~0u)) {
            count_all(space.members, guess, add_shared, offsets, doubted);
        } else {
            UNROLL
            for (u32 d = 0; d < DEPTH; d++) {
                if (d * LANES >= taken) continue;
                doubted[d] |= histogram.direct ? count_some(space.members, guess, add_direct, offsets[d], wanted[d])
                                               : count_some(space.members, guess, add_shared, offsets[d], wanted[d]);
            }
        }
        UNROLL
        for (u32 d = 0; d < DEPTH; d++) add_doubts(partners[d], doubted[d]);
    }

    // Keeps each lane's atom if it is near the members' box.
    DEVICE void offer(bool exists, Partner partner) {
        float radius = layout.radius * layout.scale, limit = radius * radius;
        Offset offset = {};
        if (exists) {
            Vector scaled = layout.scale * (frame.sorted()[partner.atom].place - space.box.origin);
            offset = {(float)scaled.x, (float)scaled.y, (float)scaled.z};
        }
        auto gap = [](float offset, float half) { return fmaxf(fabsf(offset) - half, 0.0f); };
        bool near =
            exists && squared_distance(gap(offset.x, half.x), gap(offset.y, half.y), gap(offset.z, half.z)) < limit;
        NO_UNROLL
        for (u32 face = 0; face < layout.face_count; face++) {
            const float (&normal)[3] = layout.normals[face];
            near &= fabsf(dot(normal, offset)) - spread_along(normal, half) <= 1.0f + layout.face_margin;
        }
        u32 lanes = group_ballot(near), at = candidates + count_bits(lanes & lanes_below());
        if (near) space.candidates[at] = {offset, partner.atom}, space.images[at] = partner.image;
        candidates += count_bits(lanes);
    }
};

DEVICE void count_cluster(Counter& counter, u32 part) {
    const Layout& layout = counter.layout;
    u32 left = ~0u >> (LANES - least(layout.split - counter.first, LANES));
    NO_UNROLL
    while (left) {
        counter.take_members(left);
        Walk walk = {counter.frame, layout, counter.space.box, part, counter.first + lowest_bit(counter.members) + 1};
        NO_UNROLL
        for (bool more = true; more;) {
            bool exists;
            u32 atom;
            NO_UNROLL
            while (counter.candidates < DEPTH * LANES && (more = walk.next(exists, atom))) {
                counter.offer(exists, {atom, walk.image});
            }
            if (counter.candidates) counter.count_tile();
            counter.resolve_doubts(more || left ? LANES : 1);
        }
    }
}

BUDGETED_KERNEL(count_pairs, THREADS, RESIDENT, Batch) {
    SHARED u32 slots[SHARED_SLOTS];
    SHARED Workspace spaces[GROUPS];
    BlockFrame frame(args);
    const Layout& layout = frame.layout();
    u32 shared_slots = layout.is_direct ? 0 : args.slot_count;
    NO_UNROLL
    for (u32 slot = thread_index(); slot < shared_slots; slot += THREADS) slots[slot] = 0;
    block_sync();

    u32 group = thread_index() / LANES, task = frame.block * GROUPS + group, first = task / args.parts * LANES;
    if (first < layout.split) {
        Histogram histogram = {slots, layout.is_direct ? frame.slots() : nullptr, args.slot_count - 1};
        Counter counter = {frame, layout, spaces[group], histogram, first, 0, {}, 0, 0};
        count_cluster(counter, task % args.parts);
    }
    block_sync();
    NO_UNROLL
    for (u32 slot = thread_index(); slot + 1 < shared_slots; slot += THREADS) {
        if (slots[slot]) atomic_add(frame.slots() + slot, (u64)slots[slot]);
    }
}
